"""What every other layer needs: errors, checks of arguments, labels, and the one way to write a file."""
