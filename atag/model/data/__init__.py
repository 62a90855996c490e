"""Studies, their labels and their cached features, as training reads them."""
