"""A drop-in for xtcocotools."""
