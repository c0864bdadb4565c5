"""Drop-in replacements for other libraries' functions. Import the one you need by its name."""
