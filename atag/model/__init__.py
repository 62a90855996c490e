"""Backbones, the graph encoder, the decoder, search and training."""
