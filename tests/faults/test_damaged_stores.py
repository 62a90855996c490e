"""Damage to what ATAG wrote gives the right answer or a message, quickly and in little memory."""

import random
from functools import partial

import pytest

from atag.etl.snapshots import export_snapshot
from atag.etl.viewing import query
from tests.faults.damage import damaged
from tests.faults.processes import capped, run, seeds

pytestmark = pytest.mark.usefixtures("curated")


def outcomes(files, *command, usual, megabytes=512):
    """The command's outcome on sound files, and then with one of them damaged for each seed."""
    yield run(*command)
    sound = {file: file.read_bytes() for file in sorted(files)}
    for seed in seeds(usual):
        victim = random.Random(seed).choice(list(sound))
        for file, content in sound.items():
            file.write_bytes(damaged(content, seed) if file == victim else content)
        outcome = run(*command, fault=partial(capped, megabytes), status=None)
        assert outcome.status in (0, 1), f"seed {seed}"
        yield outcome


def test_a_snapshot():
    folder = export_snapshot("h")
    sound, *others = outcomes(folder.iterdir(), "atag-kg", "diff", folder, folder, usual=5)
    for outcome in others:
        assert str(folder) in outcome.errors if outcome.status else outcome.output == sound.output


def test_a_catalogue(workspace):
    command = "atag-kg", "cohort", "--with", "effusion", "--sentences"
    _, *others = outcomes(workspace.find("catalogue.sqlite"), *command, usual=5)
    for outcome in others:
        assert not outcome.status or "damaged" in outcome.errors
        assert "left pleural" not in outcome.errors


def test_an_embedded_graph(workspace):
    cypher = "MATCH (a)-[r]->(b) RETURN a, r, b ORDER BY a.atag_key, b.atag_key"
    query(cypher)
    command, files = ("atag-kg", "query", cypher), workspace.find("graph/*.lbdb")
    sound, *others = outcomes(files, *command, usual=2, megabytes=8192)  # reserved, not used
    assert [each.errors for each in others if each.output != sound.output] == []
