"""What comes after a score: which mistakes, which images, how sure, is it better, why do tools disagree."""
