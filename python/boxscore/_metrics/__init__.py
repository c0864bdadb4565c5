"""The values that every task shares: curves, thresholds, confusion and intervals."""
