"""Curation by clicking: the page of `atag-kg review`, and a Python call for all that it does."""
