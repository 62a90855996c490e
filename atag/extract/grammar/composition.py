"""Findings said in two parts: "the heart is enlarged", "elevation of the left hemidiaphragm"."""

from collections.abc import Mapping, Sequence

from atag.extract.grammar.symbols import PLAIN, Mention, Symbol
from atag.extract.rulebook import names, rules

_REACH = 10  # symbols between a part and its quality
_BREAK, _AND, _OR = map(Symbol, ("break", "and", "or"))
_END = Symbol("end")
_LISTING = frozenset({"and", "or", "comma"})
_JOINTS = _LISTING | {"colon", "break", "with", "there"}
_OPENERS = frozenset({"the", "and", "comma", "break"})  # an unknown word after these is a new topic
_VERBS = frozenset({"verb", "verbs"})
_SUBSTANCES = frozenset({"air", "fluid"})  # these lie in a part, where other qualities are of it
_STEADY = frozenset({"stable", "unchanged"})


class Composer:
    """Joins each quality to its part, and makes a `Mention` of every finding."""

    def __init__(self, findings: Mapping[str, Symbol]) -> None:
        self.pairs: dict[tuple[str, str], Symbol] = {}
        for name, rule in rules("findings")["composed"].items():
            qualities = names(rule["qualities"]) + ["normal"] * rule.get("normal", False)
            if name in findings:
                for part in names(rule["parts"]):
                    self.pairs |= {(part, quality): findings[name] for quality in qualities}
        self.parts = {part for part, _ in self.pairs}
        self.qualities = {quality for _, quality in self.pairs}

    def compose(self, symbols: Sequence[Symbol]) -> list[Symbol]:
        mentions = [
            Mention(symbol, index, index) if symbol.role == "finding" else symbol
            for index, symbol in enumerate(symbols)
        ]
        if self.qualities.isdisjoint([symbol.name for symbol in symbols]):
            return mentions
        return _Statement(self, mentions).composed()


class _Statement:
    """One left-to-right pass, which remembers the parts that were last spoken of."""

    def __init__(self, composer: Composer, symbols: list[Symbol]) -> None:
        self._composer = composer
        self._symbols = [*symbols, _END, _END, _END]
        self._edits: dict[int, list[Symbol]] = {}
        self._made: set[tuple[int, str]] = set()
        self._subjects: list[int] = []
        self._described = False  # whether something has been said of the subjects

    def composed(self) -> list[Symbol]:
        symbols, composer = self._symbols, self._composer
        for index, symbol in enumerate(symbols):
            if index in self._edits:
                continue
            if symbol.name in composer.qualities:
                abnormal = symbol.name == "normal" and symbols[index - 1].role == "not"
                if not abnormal and (parts := self._parts_of(index)):
                    self._join(parts, index)
            elif symbol.name in composer.parts or symbol.type == "place":
                self._note_subject(index)
            elif symbol.role == "finding" or (
                symbol.unnamed and symbols[index - 1].role in _OPENERS
            ):
                self._subjects = []
            elif symbol.name in _STEADY:
                self._described = True
        return [new for i, old in enumerate(symbols[:-3]) for new in self._edits.get(i, (old,))]

    def _phrase_start(self, part: int) -> int:
        """Where the words that narrow a part begin: the "left" of "left hemidiaphragm"."""
        start = part
        while part - start < 4 and start - 1 not in self._edits:
            before = self._symbols[start - 1]
            ends_a_location = before.noun and self._symbols[part].name in self._composer.parts
            if before.type not in ("side", "place") or ends_a_location:
                break
            start -= 1
            if before.type == "side":
                break
        return start

    def _note_subject(self, index: int) -> None:
        symbols, start = self._symbols, self._phrase_start(index)
        start -= symbols[start - 1].role == "the"
        if symbols[start - 1].role in ("in", "near"):
            return
        last = self._subjects[-1] if self._subjects else -_REACH
        between = symbols[last + 1 : start] if start - last <= 3 else [PLAIN]
        if self._described or not all(symbol.role in _LISTING for symbol in between):
            self._subjects = []
        elif start <= last and symbols[index].name not in self._composer.parts:
            return  # "heart base" is still the heart
        elif start <= last and not symbols[last].noun:
            self._subjects.pop()  # "hilar nodes" are not the hilum
        self._subjects = [*self._subjects[-_REACH:], index]
        self._described = False

    def _fits(self, part: int, quality: Symbol) -> bool:
        symbol = self._symbols[part]
        if quality.name == "normal":
            return symbol.name in self._composer.parts or symbol.type == "place"
        return (symbol.name, quality.name) in self._composer.pairs

    def _parts_ahead(self, index: int) -> list[int]:
        """The parts that follow a quality, as in "tortuous and calcified aorta"."""
        symbols, quality = self._symbols, self._symbols[index]
        if not quality.noun and symbols[index - 1].role in _VERBS:
            return []
        found: list[int] = []
        for ahead in range(index + 1, index + _REACH):
            symbol, following = symbols[ahead], symbols[ahead + 1]
            if self._fits(ahead, quality):
                found = [ahead]
                if symbol.noun:
                    return found + self._listed_after(ahead, quality)
            elif symbol.role == "finding":
                if symbol.noun:  # but "tortuous atherosclerotic aorta"
                    return []
            elif symbol.role in _LISTING:
                adjectives = symbols[ahead - 1].type == "place" and not symbols[ahead - 1].noun
                more = following.name in self._composer.qualities or following.site == "aorta"
                if not adjectives and (found or not more):
                    break
            elif symbol.role == "in":
                if quality.name not in _SUBSTANCES and not (
                    quality.noun or "trend" in quality.keys
                ):
                    break
            elif symbol.role in ("seen", "verb"):
                if quality.name not in _SUBSTANCES:
                    break
            elif symbol.role not in ("attribute", "word", "of", "the"):
                break
        return found

    def _listed_after(self, part: int, quality: Symbol) -> list[int]:
        symbols = self._symbols
        if symbols[part + 1].role != "and" or not self._fits(part + 2, quality):
            return []
        after = symbols[part + 3 + (quality.noun and symbols[part + 3].role in _VERBS)]
        if after.name in _STEADY:  # "widening of the heart and mediastinum is stable"
            return [part + 2]
        continues = after.role in ("attribute", "finding", *_VERBS) or after.name
        return [] if continues else [part + 2]

    def _modifies_finding(self, index: int) -> bool:
        rest = (s for s in self._symbols[index + 1 : index + _REACH] if s.role != "attribute")
        return next(rest, _END).role == "finding"

    def _parts_of(self, index: int) -> list[int]:
        """The parts that a quality is said of: the subjects, or else those that follow it."""
        symbols, quality = self._symbols, self._symbols[index]
        near = self._subjects and index - self._subjects[-1] <= _REACH
        behind = [part for part in self._subjects if near and self._fits(part, quality)]
        if behind and not self._described and (symbols[behind[-1]].noun or quality.noun):
            between = symbols[self._subjects[-1] + 1 : index]
            if not any(symbol.role in _JOINTS for symbol in between):
                return behind
        if ahead := self._parts_ahead(index):
            after = ahead[-1] + 1 + (symbols[ahead[-1] + 1].role in _VERBS)
            # Not in "effusion increased heart is normal".
            if symbols[after].name != "normal" or quality.name == "normal" or quality.noun:
                self._subjects = ahead
                return ahead
        return [] if self._modifies_finding(index) else behind

    def _join(self, parts: list[int], index: int) -> None:
        """Put the findings where the quality is, and take the parts away."""
        symbols, quality = self._symbols, self._symbols[index]
        normal, predicate = quality.name == "normal", parts[0] < index and not quality.noun
        made: list[Symbol] = []
        for part in parts:
            start = self._phrase_start(part)
            finding = self._composer.pairs.get((symbols[part].name, quality.name))
            if finding and (part, finding.name) not in self._made:
                if not normal:  # "top normal or slightly enlarged" may still be enlarged
                    self._made.add((part, finding.name))
                mention = Mention(finding, min(start, index), max(part, index))
                narrowing = range(start, part + (finding.name == "calcification"))
                kept = [symbols[place] for place in narrowing if place != index]
                kept += [quality] if quality.name == "borderline" else []
                mention.implied = [symbol.attribute for symbol in kept if symbol.attribute]
                mention.denied, mention.places = normal, (part, index)
                joint = _OR if symbols[index - 1].role == "not" else _AND
                made += [joint, mention] if made else [mention]
            for spent in range(start, part + 1):
                self._edits.setdefault(spent, [])
            if predicate and symbols[start - 1 - (symbols[start - 1].role == "the")].role != "no":
                self._edits[part] = [_BREAK]
        for between in range(index + 1, parts[-1]):
            if symbols[between].role in ("of", "the", "in"):
                self._edits[between] = []
        self._edits[index] = [_BREAK, *made, _BREAK] if normal else made
        self._described = True
