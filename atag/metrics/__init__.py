"""Scores for reports and classifiers."""
