"""Clinical metrics, which compare the findings that two reports state."""
