"""A graph as a file or a page. These hold names and counts only: no report text and no study."""
