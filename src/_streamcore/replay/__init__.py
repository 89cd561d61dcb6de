"""Scoring predictions, and holding rows until their labels arrive."""
