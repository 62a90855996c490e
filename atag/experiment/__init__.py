"""Grids of models, graphs, folds and seeds: trained, scored and set in one table."""
