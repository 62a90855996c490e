"""Where a Neo4j server is, and how to sign in."""

import os
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Address:
    uri: str
    username: str = "neo4j"
    password: str = field(default="", repr=False)
    """Empty for a server without authentication."""
    database: str | None = None
    """By default, the user's home database."""

    @classmethod
    def from_environment(cls) -> "Address | None":
        uri = os.environ.get("NEO4J_URI", "").strip()
        if not uri:
            return None
        return cls(
            uri,
            os.environ.get("NEO4J_USERNAME") or "neo4j",
            os.environ.get("NEO4J_PASSWORD", ""),
            os.environ.get("NEO4J_DATABASE") or None,
        )
