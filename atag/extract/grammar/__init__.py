"""The grammar: from the words of one statement to its findings, status and attributes."""
