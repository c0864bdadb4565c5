"""The mathematics of the core in plain Python: slow, written to be read, and sharing no code with it."""
