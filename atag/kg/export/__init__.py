"""A graph as a file. These hold names and counts only: no report text and no study."""
