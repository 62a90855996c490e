"""The README and the pages under docs/, as blocks, links and headings.

A fence's first line is its language, and then perhaps `file=NAME`, for a file that later blocks
read; `needs=WHAT`, for a block that cannot run in CI; or `shows=output`, for what the block before
it prints.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
NEEDS = {"checkout", "data", "dgl", "docker", "download", "gpu", "hours", "server", "terminal"}


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    source: str
    needs: str = ""
    file: str = ""
    shows: str = ""


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.name

    @cached_property
    def tokens(self):
        return MarkdownIt("js-default").parse(self.path.read_text(encoding="utf-8"))

    @property
    def blocks(self):
        for token in self.tokens:
            if token.type in ("fence", "code_block"):
                language, *marks = token.info.split() or [""]
                place = f"{self}:{token.map[0] + 1}"
                yield Block(place, language, token.content, **dict(m.split("=") for m in marks))

    @property
    def links(self):
        return [s.attrs.get("href") or s.attrs["src"] for s in self._spans("link_open", "image")]

    @property
    def inline_code(self):
        return [span.content for span in self._spans("code_inline")]

    @property
    def anchors(self):
        """As GitHub makes them from headings."""
        return {
            re.sub(r"[^\w\- ]", "", self.tokens[number + 1].content.lower()).replace(" ", "-")
            for number, token in enumerate(self.tokens)
            if token.type == "heading_open"
        }

    def _spans(self, *types):
        return [span for t in self.tokens for span in t.children or () if span.type in types]


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))]
