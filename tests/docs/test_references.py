"""What the manual's prose points at exists, and what exists is in the manual."""

import pkgutil
import re
from urllib.parse import urlsplit

import pytest
from typer.testing import CliRunner

from tests.docs.manual import PAGES, ROOT, Page
from tests.docs.shell import PROGRAMS, find_command, program


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_to_a_page_and_its_heading(page):
    for link in map(urlsplit, page.links):
        if not link.scheme:
            target = page.path.parent / link.path if link.path else page.path
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in Page(target).anchors, link.geturl()


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_named_commands_calls_and_files_exist(page):
    for code in page.inline_code:
        if code.split()[0] in PROGRAMS:
            command, rest = find_command(code.split())
            known = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
            assert {word for word in rest if word.startswith("--")} <= {*known, "--help"}, code
        elif call := re.match(r"atag(\.\w+){2,}", code):
            pkgutil.resolve_name(call[0])
        elif re.fullmatch(r"(atag|benchmarks|docker|tests)/[\w./-]+", code):
            assert (ROOT / code).exists(), code


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    linked = {ROOT / urlsplit(link).path for link in readme.links}
    assert {page.path for page in others} <= linked


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_command_has_a_python_call(name):
    listed = Page(ROOT / "docs" / "python.md").inline_code
    commands = find_command([name])[0].commands
    assert {*commands} <= {code.split()[1] for code in listed if code.startswith(f"{name} ")}


def _commands(words):
    command, _ = find_command(words)
    yield words, command
    for name in getattr(command, "commands", ()):
        yield from _commands([*words, name])


@pytest.mark.parametrize("name", PROGRAMS)
def test_help_is_whole_sentences_that_need_no_other_file(name):
    for words, command in _commands([name]):
        shown = CliRunner().invoke(program(name), [*words[1:], "--help"], terminal_width=80).stdout
        assert not re.search(r"[a-z,]\.\.\.$|docs/", shown, re.MULTILINE), words
        for text in (command.help, *(getattr(p, "help", None) for p in command.params)):
            assert re.search(r"[.\]]$", (text or "").strip()), (words, text)
