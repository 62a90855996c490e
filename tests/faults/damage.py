"""Seeded damage to files."""

import io
import json
import random
import zipfile

_ODD_VALUES = [None, True, -1, 2**70, 1.5, "", "1", "../x", "\0\x1b", [], [[]], {}, {"": {}}]


def damaged(content, seed):
    """Cut short, or with some bytes changed, zeroed, dropped or repeated."""
    chance = random.Random(seed)
    start = chance.randrange(len(content))
    size = min(chance.choice([1, 1, 2, 8, 64, 4096]), len(content) - start)
    head, middle, tail = content[:start], content[start : start + size], content[start + size :]
    flipped = bytes([middle[0] ^ 1 << chance.randrange(8)]) + middle[1:]
    others = [flipped, flipped, chance.randbytes(size), bytes(size), b"", middle * 2]
    return chance.choice([head, *(head + other + tail for other in others)])


def damaged_inside(archive, seed):
    """A sound zip archive with a damaged member."""
    with zipfile.ZipFile(io.BytesIO(archive)) as old:
        victim = random.Random(seed).choice(old.namelist())
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
            for name in old.namelist():
                content = old.read(name)
                new.writestr(name, damaged(content, seed) if name == victim else content)
    return stream.getvalue()


def reshaped(content, seed):
    """Well-formed JSON in which one value is missing, or of another kind, or another's twin."""
    chance, document = random.Random(seed), json.loads(content)
    places, holders = [], [document]
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                holders.append(holder[key])
    (holder, key), (other, other_key) = chance.choices(places, k=2)
    if chance.random() < 0.2:
        del holder[key]
    else:
        twin = json.loads(json.dumps(other[other_key]))
        holder[key] = twin if chance.random() < 0.3 else chance.choice(_ODD_VALUES)
    return json.dumps(document).encode()
