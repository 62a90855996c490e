"""Every command and its Python call, timed beside a peer or a floor. `make bench` runs it."""
