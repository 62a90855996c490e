"""Datasets to the catalogue, the catalogue to graphs and snapshots."""
