"""The phrases that neither the lexicon nor the grammar knows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from atag.extract.grammar.scanner import Scanner
from atag.extract.grammar.symbols import ordinary_words
from atag.extract.sections import sections
from atag.extract.statements import statements
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import normal_form

_LONGEST = 4  # words
_TELLING = frozenset({"descriptive", "placing", "alarming"})


def _is_content(word: str) -> bool:
    return (
        word.isalpha()
        and len(word.strip("x")) > 1
        and ordinary_words().get(word, _TELLING) <= _TELLING
    )


def _unknown_phrases(text: str, scanner: Scanner) -> Iterator[str]:
    for section in sections(text):
        for start, end in statements(text, section.start, section.end):
            symbols, extents, pieces = scanner.scan(text[start:end])
            for symbol, (first, last) in zip(symbols, extents, strict=True):
                if not symbol.tags.isdisjoint(("unknown", "alarming")):
                    words = map(normal_form, pieces[2 * first - 1 : 2 * last : 2])
                    runs = (list(run) for content, run in groupby(words, _is_content) if content)
                    yield from (" ".join(run[-_LONGEST:]) for run in runs)


def count_unmatched(texts: Iterable[str], lexicon: Lexicon | None = None) -> Counter[str]:
    """For each such phrase, the number of reports whose findings or impression have it."""
    scanner = Scanner(lexicon or Lexicon.builtin())
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(set(_unknown_phrases(text, scanner)))
    return counts
