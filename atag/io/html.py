"""HTML from the packages' templates. Every value is escaped."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from posixpath import dirname
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

_MARK = Markup('<mark class="{}" title="{}">{}</mark>')


class Mark(NamedTuple):
    """A span of text to highlight, with its CSS class and its tooltip."""

    start: int
    end: int
    kind: str
    title: str = ""


def marked(text: str, marks: Iterable[Mark]) -> Markup:
    """The text with `<mark>` elements, which never nest.

    Where marks overlap, the shortest gives the class, or the first of equals. The tooltip names
    them all.
    """
    starting = defaultdict(list)
    for mark in (marks := list(marks)):
        starting[mark.start].append(mark)
    pieces: list[Markup] = []
    over: list[Mark] = []
    for start, end in pairwise(sorted({0, len(text), *starting, *(mark.end for mark in marks)})):
        over = [mark for mark in (*over, *starting[start]) if mark.end > start]
        over.sort(key=lambda mark: mark.end - mark.start)
        piece = escape(text[start:end]).replace("\r", Markup("&#13;"))  # or a browser drops it
        if over:
            title = "; ".join(dict.fromkeys(mark.title for mark in over if mark.title))
            piece = _MARK.format(over[0].kind, title, piece)
        pieces.append(piece)
    return Markup().join(pieces)


def render_page(package: str, template: str, /, **values: object) -> str:
    """Fill `template`, a file in the `templates` folder of `package` (such as `atag.review`).

    A template names its neighbours by file name, and any other by its path under `atag/`, as in
    `{% extends "io/templates/page.html" %}`.
    """
    folder = "/".join(package.split(".")[1:])
    return _environment().get_template(f"{folder}/templates/{template}").render(**values)


def counted(count: int, one: str, many: str = "") -> str:
    """Such as "1 study" or "1,200 studies"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


class _Templates(Environment):
    def join_path(self, template: str, parent: str) -> str:
        return template if "/" in template else f"{dirname(parent)}/{template}"


@cache
def _environment() -> Environment:
    environment = _Templates(
        loader=PackageLoader("atag", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(marked=marked, counted=counted, number="{:,}".format)
    return environment
