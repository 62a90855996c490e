"""A Neo4j server of the workspace's own, with Browser, run without Docker."""
