"""From backbone features to node embeddings and calibrated probabilities."""
