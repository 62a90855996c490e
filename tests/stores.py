"""Fixtures for the two graph stores."""
