"""Fits on folds, and what their held-out rows show."""
