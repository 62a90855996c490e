"""Report text as exports wrap it, in HL7's escapes, HTML, RTF or `\\n`, to plain text."""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from html.parser import HTMLParser

from atag.errors import AtagError

# An escape that ends a real line too is one line end, and not two.
_LINE_END = r"(?:[ \t]*\r?\n)?"
_HL7 = re.compile(
    rf"(\\(?:X0[DA](?:0A|\\\\X0A)?|(?i:\.br|\.sp ?\d?|\.ce))\\){_LINE_END}"
    r"|(\\(?:[HNFSTRE]|X(?:[0-9A-Fa-f]{2})+|\.(?:fi|nf|(?:in|ti|sk) ?[+-]?\d{0,2}))\\)"
)
_ESCAPED_LINE_END = re.compile(
    rf"(?:\\{{1,2}}(?:r\\{{1,2}}n|n|r(?!ight|ib))|_x000D_(?:_x000A_)?|_x000A_|\\X0[DA]\\){_LINE_END}"
)
_ESCAPED_TAB = re.compile(r"\\{1,2}t")
_ESCAPED_CHARACTER = re.compile(r"\\(?:u[0-2][0-9a-fA-F]{3}|xa0)")
_RTF_BRACE = re.compile(r"\\.|[{}]")
# HL7's marks between lines, and not "~5 mm" or "cm^2".
_REPEAT = re.compile(r"~(?!\s?\d)|(?<=[.:~])~|\^(?!\d)")

_PARAGRAPHS = "p|h[1-6]|ul|ol|dl|table|blockquote|pre|section|hr|header|footer|paragraph"
_LINES = "div|tr|li|dt|dd|caption|item"
_HIDDEN = "head|title|style|script|del|s|strike"
_TAGS = (
    f"{_PARAGRAPHS}|{_LINES}|br|td|th|tbody|thead|html|body|a|b|i|u|em|strong|span|font|sub|sup"
    r"|ins|mark|small|big|center|label|img|meta|link|col|colgroup|article|main|content|\w+:\w+"
)
_IS_HTML = re.compile(
    rf"</(?:{_TAGS})\s*>|<(?:br|hr|p|li)\b[^<>]{{0,200}}>|&(?:nbsp|amp|lt|gt|quot|#x?\w+|[a-z]{{3,6}});",
    re.IGNORECASE,
)
_NOT_A_TAG = re.compile(rf"<(?!/?(?:{_TAGS}|{_HIDDEN})(?:\s[^<>]*+)?/?>|!doctype|\?xml)", re.I)
_BREAKS_LINES = re.compile(r"<(?:br|p|div|li|tr)\b", re.IGNORECASE)
_EMPTY_PARAGRAPH = re.compile(r"(<p\b[^<>]*+>)(?:\s|&nbsp;)*+(?=</p>)", re.IGNORECASE)
_WRAPPED = re.compile(r"[\w,]\s*+(?i:</p>\s*+<p\b)[^<>]*+>\s*+[a-z]")  # in mid-sentence

_TOKEN = re.compile(rf"<(?i:{_TAGS})\s[^<>]*+>|\\(?:\.\w+|[A-Z][0-9A-F]*)\\|\\+[nrt]|[^\W_]+|\S")


class MarkupError(AtagError):
    """Markup from which the text cannot be had."""


def plain_text(text: str) -> str:
    """The words of a report without markup. Text that has none is returned as it is.

    >>> plain_text("<p>No&nbsp;effusion.</p>"), plain_text(r"No effusion or\\.br\\edema.")
    ('No effusion.', 'No effusion or\\nedema.')
    """
    if "\\" in text or "_x000" in text:
        if "\\E\\rtf" in text:  # RTF inside an HL7 field
            text = _HL7.sub(_unescape_hl7, text)
        if "{\\rtf" in text:
            return "\n".join(filter(None, _around_rtf(text)))
        text = _HL7.sub(_unescape_hl7, text)
        text = _ESCAPED_TAB.sub(" ", _ESCAPED_LINE_END.sub("\n", text))
        text = _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[0][2:], 16)), text)
    if ("~" in text or "^" in text) and "\n" not in text.strip():
        text = _REPEAT.sub("\n", text)
    for _ in range(2):  # some exports escape their HTML once more
        if ("<" in text or "&" in text) and _IS_HTML.search(text):
            text = _from_html(text)
    return text


def _unescape_hl7(match: re.Match[str]) -> str:
    if match[1]:
        return "\n\n" if "sp" in match[1].lower() else "\n"
    return "" if match[2].startswith(("\\.in", "\\.ti")) else _hl7_character(match[2])


@lru_cache(maxsize=256)
def _hl7_character(escape: str) -> str:
    import hl7

    meanings = {"H": "", "N": "", escape[1:-1]: " "} if ".sk" in escape else {"H": "", "N": ""}
    return str(hl7.parse("MSH|^~\\&").unescape(escape, meanings))


def _around_rtf(text: str) -> Iterator[str]:
    """Each RTF document's text, and the text between them, which striprtf would drop."""
    end = 0
    while (start := text.find("{\\rtf", end)) >= 0:
        yield plain_text(text[end:start]).strip()
        depth, end = 0, len(text)
        for brace in _RTF_BRACE.finditer(text, start):
            if not (depth := depth + (brace[0] == "{") - (brace[0] == "}")):
                end = brace.end()
                break
        yield _from_rtf(text[start:end])
    yield plain_text(text[end:]).strip("\0 \r\n")


def _from_rtf(text: str) -> str:
    from striprtf.striprtf import rtf_to_text

    try:
        plain: str = rtf_to_text(text, errors="replace")
    except (TypeError, ValueError, OverflowError, LookupError):
        raise MarkupError("A report's RTF is damaged. Export it again.") from None
    if "\\cell" in text:  # each of which now ends with a bar
        plain = re.sub(r"(?<![.:|\n])\|(?!\n|$)", ": ", plain).replace("|", " ")
    paired = plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return paired.replace("\xa0", " ").strip()


class _HtmlText(HTMLParser):
    """Collects the text as a browser would lay it out."""

    def __init__(self, *, keep_line_ends: bool) -> None:
        super().__init__()
        self.pieces = [""]
        self._hidden, self._preformatted, self._break = 0, int(keep_line_ends), ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._boundary(tag, 1)
        if tag == "br":
            self._break += "\n"
        elif tag in ("td", "th") and not self._break:
            self._break = " " if self.pieces[-1].rstrip().endswith((":", ".")) else ": "
        elif tag == "li":
            self.handle_data("- ")

    def handle_endtag(self, tag: str) -> None:
        self._boundary(tag, -1)

    def handle_data(self, data: str) -> None:
        if not self._preformatted:  # a line end stays, since half-plain text may mean it
            data = re.sub(r"[ \t\r\n]+", lambda space: "\n" if "\n" in space[0] else " ", data)
        if self._hidden > 0 or (self._break and not data.strip()):
            return
        if self._break:
            self.pieces[-1] = self.pieces[-1].rstrip()
        self.pieces.append(self._break + data.lstrip() if self._break else data)
        self._break = ""

    def _boundary(self, tag: str, step: int) -> None:
        self._hidden = max(0, self._hidden + step * (tag in _HIDDEN.split("|")))
        self._preformatted += step * (tag == "pre")
        if re.fullmatch(_PARAGRAPHS, tag):
            self._break = "\n\n"
        elif re.fullmatch(_LINES, tag) and "\n" not in self._break:
            self._break = "\n"


def _from_html(text: str) -> str:
    if "<" not in text:
        return html.unescape(text).replace("\xa0", " ")
    closed = text.rfind("-->") + 3  # a search for the end of every other comment would be quadratic
    text = re.sub(r"(?s)<!--.*?-->", "", text[:closed]) + text[closed:]
    if _EMPTY_PARAGRAPH.search(text) or _WRAPPED.search(text):  # then each paragraph is a line
        text = re.sub(r"(?i)(</?)p\b", r"\1div", _EMPTY_PARAGRAPH.sub(r"\1<br>", text))
    parser = _HtmlText(keep_line_ends=not _BREAKS_LINES.search(text))
    parser.feed(_NOT_A_TAG.sub("&lt;", text))
    parser.close()
    return "".join(parser.pieces).replace("\xa0", " ").strip()


class SpanMap:
    """Finds a stretch of plain text in the marked-up text that it came from.

    The decoders keep no positions, so the two texts are aligned word by word.
    """

    def __init__(self, plain: str, original: str) -> None:
        from rapidfuzz.distance import Levenshtein

        ours, theirs = list(_TOKEN.finditer(plain)), list(_TOKEN.finditer(original))
        alignment = Levenshtein.opcodes([m[0] for m in ours], [m[0] for m in theirs])
        pairs = [
            (ours[a + step].span(), theirs[b + step].span())
            for a, b, size in alignment.as_matching_blocks()
            for step in range(size)
        ]
        self._plain, self._original = zip(
            ((0, 0), (0, 0)), *pairs, ((len(plain),) * 2, (len(original),) * 2), strict=True
        )

    def __call__(self, start: int, end: int) -> tuple[int, int]:
        """A word that markup had split reaches to the neighbouring words that were found."""
        first = bisect_right(self._plain, start, key=lambda span: span[0]) - 1
        last = bisect_left(self._plain, end, key=lambda span: span[1])
        return (
            self._original[first][start >= self._plain[first][1]],
            self._original[last][end > self._plain[last][0]],
        )
