"""Draws documents and charts. Nothing here knows what was scored."""
