"""HTML from the packages' templates. Every value is escaped."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from posixpath import dirname
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape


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
    marks = sorted(marks, key=lambda mark: mark.end - mark.start)
    cuts = sorted({0, len(text), *(cut for mark in marks for cut in (mark.start, mark.end))})
    pieces = []
    for start, end in pairwise(cuts):
        piece = escape(text[start:end]).replace("\r", Markup("&#13;"))  # or a browser drops it
        if over := [mark for mark in marks if mark.start <= start < mark.end]:
            title = "; ".join(dict.fromkeys(mark.title for mark in over if mark.title))
            piece = Markup('<mark class="{}" title="{}">{}</mark>').format(
                over[0].kind, title, piece
            )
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
