"""Tells a report in another language, in which "kein Pneumothorax" would be a pneumothorax.

Language detectors fail on a few words of medical Latin. So each word is looked up instead: it
speaks for English, against it, or, like "pneumothorax" and "normal", for neither.
"""

import re
from functools import cache, lru_cache

from atag.extract.grammar.symbols import cue_meanings, ordinary_words, term_meanings
from atag.extract.rulebook import rules
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import normal_form, plurals

_RULES = rules("languages")
_SHARED = frozenset(_RULES["shared"].split())
_FOREIGN = frozenset(" ".join(_RULES["foreign"].values()).split())
_LATIN_TERM = re.compile(rf"[a-z]+(?:{'|'.join(_RULES['latin_endings'].split())})")
_WORD = re.compile(r"[^\W\d_]+")
_NAME = re.compile(r"\b(?:dr|prof|mrs?|by)\b\.?(?:\s+[^\W\d_]+\.?){1,3}")
_PLAINLY_ENGLISH = re.compile(r" (?:the|and|with|are) ")
_LONGEST_ABBREVIATION = 4
_ABBREVIATION = re.compile(rf"\b[A-Z]{{2,{_LONGEST_ABBREVIATION}}}\b")
_CHARACTERS_TO_A_WORD = 2  # in scripts that leave no spaces
_CHARACTERS_TO_AN_ARTICLE = 150


@cache
def _radiology_words() -> frozenset[str]:
    phrases = [*term_meanings(Lexicon.builtin()), *cue_meanings(), *ordinary_words()]
    words = {word for phrase in phrases for word in phrase.split()}
    return frozenset(words).union(*map(plurals, words))


@cache
def _dictionary() -> frozenset[str]:
    from spellchecker import SpellChecker

    return frozenset(SpellChecker(language="en").word_frequency.keys())


def _is_familiar(word: str) -> bool:
    return word in _SHARED or normal_form(word) in _radiology_words()


@lru_cache(1 << 16)
def _vote(word: str) -> float:
    """2 for a word of English radiology, below 0 for a foreign one, and 0 if it does not tell."""
    if word in _FOREIGN:
        return -1
    if word in _SHARED or (word.isascii() and len(word.strip("x")) < 2):
        return 0
    if _is_familiar(word):
        return 2
    if not word.isascii():
        return -max(len(word) / _CHARACTERS_TO_A_WORD, 1) if word[0] >= "\u0e00" else -1
    if _LATIN_TERM.fullmatch(word):
        return 0
    return (0.5 if len(word) > _LONGEST_ABBREVIATION else 0) if word in _dictionary() else -1


def _is_stray(word: str, text: str) -> bool:
    """Whether an unknown word stands apart from every term, so that it can deny none."""
    if word in _FOREIGN or not word.isascii():
        return False
    sentences = (_WORD.findall(sentence) for sentence in re.split("[.,;]", text))
    return not any(word in words and any(map(_is_familiar, words)) for words in sentences)


def is_foreign(text: str) -> bool:
    """Whether a text has more words of other languages than of English.

    >>> is_foreign("Absence de pneumothorax."), is_foreign("Pneumatosis intestinalis.")
    (True, False)
    """
    lowered = text.lower()
    if len(_PLAINLY_ENGLISH.findall(lowered)) * _CHARACTERS_TO_AN_ARTICLE > len(lowered):
        return False
    if not text.isupper():
        lowered = _ABBREVIATION.sub(" ", text).lower()
    words = set(_WORD.findall(_NAME.sub(" ", lowered)))
    familiar = set(filter(_is_familiar, words)) - _FOREIGN
    english = sum(map(_vote, familiar))
    others = [word for word in words - familiar if word.strip("x")]
    if lowered.isascii() and english >= len(others):  # the dictionary need not be loaded
        return False
    foreign = [word for word in others if _vote(word) < 0]
    if len(foreign) == 1 and familiar and _is_stray(foreign[0], lowered):
        return False
    return english + sum(map(_vote, others)) < 0
