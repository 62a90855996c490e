"""The source of truth: studies, images, splits, findings and curation decisions, in SQL."""
