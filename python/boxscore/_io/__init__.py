"""Finds, opens and converts truth and predictions. `source` is the way in, and the engine reads the rows."""
