"""Scores detectors, and answers the questions that follow a score."""
