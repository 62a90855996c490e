"""Just enough of a shell to run the two programs in this process, which saves their start-up."""

import os
import re
import shlex
import subprocess
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from unittest.mock import patch

import typer
from typer.testing import CliRunner

from atag.cli import programs

PROGRAMS = ("atag", "atag-kg")
_OPERATORS = {">", ">>", "<", "|", "&", "&&", "||", ";"}


@cache
def program(name):
    with patch.object(programs, "_run") as run:
        getattr(programs, name.replace("-", "_"))()
    return run.call_args.args[0]


def commands(script):
    """Each command's text and words. A quotation may span lines."""
    text = ""
    for line in script.replace("\\\n", "").splitlines(keepends=True):
        text += line
        lexer = shlex.shlex(text, posix=True, punctuation_chars="<>|&;")
        lexer.whitespace_split = True
        with suppress(ValueError):
            if words := list(lexer):
                yield text, words
            text = ""
    assert not text, "a quotation is not closed"


def find_command(words):
    """The command that the first words name, and the remaining words."""
    name, *rest = words
    command = typer.main.get_command(program(name))
    while rest and hasattr(command, "commands") and not rest[0].startswith("-"):
        name, *rest = rest
        assert name in command.commands, f"there is no command {name}"
        command = command.commands[name]
    return command, rest


def check_arguments(words):
    """Parse a call of either program, wherever in the line it starts, and run nothing."""
    for start, word in enumerate(words):
        if Path(word).name in PROGRAMS and not {"install", "clone", "cd"} & {*words[:start]}:
            own = takewhile(lambda each: each not in _OPERATORS, words[start + 1 :])
            command, arguments = find_command([Path(word).name, *own])
            command.make_context(word, [each for each in arguments if each != "--help"])
            return


def run(text, words, monkeypatch):
    exported = words[0] == "export"
    words = [os.path.expandvars(word) for word in words[exported:]]
    settings = dict(word.split("=", 1) for word in takewhile(re.compile(r"\w+=").match, words))
    if exported:
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        return
    name, *arguments = words[len(settings) :]
    if name not in PROGRAMS:
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", text], check=True)
        return
    target = None
    if arguments[-2:-1] == [">"]:
        *arguments, _, target = arguments
    assert _OPERATORS.isdisjoint(arguments), "write one command a line, with at most > FILE"
    result = CliRunner().invoke(program(name), arguments, env=settings, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    if target:
        Path(target).write_bytes(result.stdout_bytes)
    else:
        print(result.stdout_bytes.decode(errors="replace"), end="")
