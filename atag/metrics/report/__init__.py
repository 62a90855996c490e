"""A scorecard as tables, files and a page."""
