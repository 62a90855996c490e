"""Cues that mean something else together: "not ... seen", "no change", "nearly resolved"."""

from collections import defaultdict
from itertools import groupby

from atag.extract.grammar.scanner import Scanner
from atag.extract.grammar.symbols import Symbol
from atag.extract.rulebook import rules

_LONGEST_GAP = 3  # verbs and unknown words between two symbols of a pattern


class Combiner:
    """Rewrites the end of a statement whenever a symbol completes one of the patterns."""

    def __init__(self, scanner: Scanner) -> None:
        self._rules: dict[str, list[tuple[list[str], list[int | Symbol]]]] = defaultdict(list)
        for pattern, replacement in rules("grammar")["combinations"].items():
            keys = pattern.split()
            result: list[int | Symbol] = []
            for kept, run in groupby(replacement.split(), keys.__contains__):
                words = list(run)
                result += map(keys.index, words) if kept else scanner.read(" ".join(words))
            self._rules[keys[-1]].append((keys, result))
        for candidates in self._rules.values():
            candidates.sort(key=lambda rule: -len(rule[0]))
        self._firsts = {keys[0] for candidates in self._rules.values() for keys, _ in candidates}
        self._lasts = set(self._rules)

    def combine(self, symbols: list[Symbol]) -> list[Symbol]:
        combined: list[Symbol] = []
        begun = False
        for symbol in symbols:
            combined.append(symbol)
            if not begun:
                begun = not self._firsts.isdisjoint(symbol.keys)
            elif not self._lasts.isdisjoint(symbol.keys) and self._reduce(combined):
                self._reduce(combined)  # "may" and "not seen" make something else again
        return combined

    def _reduce(self, symbols: list[Symbol]) -> bool:
        for key in symbols[-1].keys:
            for keys, result in self._rules.get(key, ()):
                if places := _match(keys, symbols):
                    matched = [symbols[place] for place in places]
                    for place in reversed(places):
                        del symbols[place]
                    symbols += [matched[new] if isinstance(new, int) else new for new in result]
                    return bool(symbols)
        return False


def _match(keys: list[str], symbols: list[Symbol]) -> list[int]:
    """Where the symbols lie that fit a pattern which ends at the last symbol."""
    places = [len(symbols) - 1]
    for key in reversed(keys[:-1]):
        for place in range(places[-1] - 1, max(places[-1] - 2 - _LONGEST_GAP, -1), -1):
            symbol = symbols[place]
            if key in symbol.keys:
                places.append(place)
                break
            if symbol.role not in ("word", "verb", "verbs", "seen", "pending"):
                return []
        else:
            return []
    return places[::-1]
