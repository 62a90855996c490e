"""Backbones, the graph encoder, the decoder, search and training."""

import os

# OpenMP reads this when torch is first imported. By default its threads spin for milliseconds
# while they wait for each other, which makes them several times slower on a busy machine.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
