"""The training loop, its phases and its checkpoints."""
