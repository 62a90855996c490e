"""Runs each page's blocks, in order, on synthetic files and with tiny models."""

import ast
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from msgspec.structs import replace

from atag.etl.build import build
from atag.training import train
from atag.workspace import Workspace
from tests.docs import shell
from tests.docs.inputs import write_inputs
from tests.docs.manual import NEEDS, PAGES, ROOT

_TRAINS_RUN = re.compile(r"""--out[ =]run(?![\w/-])|out=["']run["']""")


def _tiny(config):
    """The same kind of model, with no download and next to no training."""
    return replace(
        config,
        max_steps=2,
        backbone=type(config.backbone)(name="filters", image_size=32, grid=4),
        encoder=replace(config.encoder, width=16, heads=2),
        decoder=replace(config.decoder, width=16, heads=2, layers=1, max_tokens=12),
        search=replace(config.search, beams=2),
    )


@pytest.fixture(scope="module", autouse=True)
def _tiny_models():
    from atag.model.training import train as training

    real = training.train_snapshot
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setattr(
            training,
            "train_snapshot",
            lambda folder, out, config, *rest: real(folder, out, _tiny(config), *rest),
        )
        yield


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, _tiny_models):
    """The folder that pages start from, and the one place to which they copy it."""
    from atag.model.config import Config

    folder = tmp_path_factory.mktemp("manual") / "work"
    write_inputs(folder)
    workspace = Workspace(folder / "atag-workspace")
    build("iu", folder / "iu", workspace=workspace)
    for seed, name in enumerate(("run-a", "run-b")):
        train("iu", out=folder / name, config=Config(seed=seed), workspace=workspace)
    return folder.rename(folder.with_name("start")), folder


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_the_examples_run(page, prepared, monkeypatch, capsys):
    start, folder = prepared
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(start, folder)
    monkeypatch.chdir(folder)
    monkeypatch.delenv("ATAG_HOME")
    at_hand = {"", "dgl"} if find_spec("dgl") else {""}  # it has no build past Python 3.11
    blocks = [block for block in page.blocks if block.needs in at_hand]
    if not any(_TRAINS_RUN.search(block.source) for block in blocks):
        shutil.copytree("run-a", "run")
    names = {"__name__": "__main__"}
    for block in blocks:
        printed = capsys.readouterr().out
        print(f"Running {block.place}", file=sys.stderr)
        if block.shows:
            assert printed.split() == block.source.split()
        elif block.file:
            Path(block.file).write_text(block.source, encoding="utf-8")
        elif block.language == "python":
            exec(compile(block.source, block.place, "exec"), names)
        elif block.language == "sh":
            for text, words in shell.commands(block.source):
                shell.run(text, words, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_the_examples_that_cannot_run_fit_the_product(page):
    for block in page.blocks:
        print(f"Checking {block.place}")
        assert block.language in {"sh", "python", "text", "csv", "json", "toml", "cypher"}
        assert not block.needs or block.needs in NEEDS
        if block.language == "sh" and block.needs:
            for _, words in shell.commands(block.source):
                shell.check_arguments(words)
                _check_checkout(words)
        elif block.language == "python" and block.needs:
            for statement in ast.parse(block.source).body:
                if isinstance(statement, ast.ImportFrom) and statement.module.startswith("atag"):
                    exec(ast.unparse(statement), {})


def _check_checkout(words):
    if words[0] == "make":
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    for word in words:
        if word.startswith(("benchmarks/", "docker/")) and word.endswith((".py", ".sh")):
            assert (ROOT / word).is_file()
