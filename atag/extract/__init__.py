"""Text to findings: sections, terms, status, attribute links and CheXpert labels."""
