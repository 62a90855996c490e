"""From findings and decisions to graphs."""
