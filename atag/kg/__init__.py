"""The graph: its ontology, its two stores, curation and exports."""
