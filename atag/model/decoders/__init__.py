"""The decoders of the papers, and what they share."""
