"""The steps of a build: studies, findings, the split and the summary."""
