"""A graph to look at without a server: in the terminal, or as one HTML file."""
