"""Pages that show a draft beside its evidence: offline, or from a local server."""
