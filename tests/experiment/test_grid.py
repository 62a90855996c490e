"""Experiment files, and the cells that they stand for."""

import math

import pytest

from atag.errors import AtagError
from atag.experiment.design import shipped_experiments
from atag.experiment.grid import Changes, resolve
from atag.experiment.rows import Data
from atag.experiment.running import list_grid
from atag.model.presets import PRESETS, SIZES


@pytest.fixture
def grid_of(tmp_path):
    def grid_of(text, encoding="utf-8", **changes):
        (path := tmp_path / "mine.toml").write_text(text, encoding=encoding)
        return resolve(path, Changes(**{"size": "small", **changes}))

    return grid_of


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", shipped_experiments())
def test_every_shipped_file_resolves_to_models_that_differ(name, size):
    grid = resolve(name, Changes(size=size))
    assert len({(cell.data, cell.config) for cell in grid.cells}) == len(grid.cells) > 1
    if "table" in name:
        for row in grid.rows:
            assert not all(map(math.isnan, grid.design.figures(row.name).values()))


def test_iu_small_has_every_preset_once_over():
    grid = resolve("iu-small", Changes())
    assert {row.preset for row in grid.rows} == set(PRESETS)
    assert (grid.size, len(grid.cells)) == ("small", len(grid.rows))


def test_lists_multiply_and_name_the_rows(grid_of):
    grid = grid_of(
        """
        dataset = "iu"
        folds = [0, 3]
        seeds = [1, 2]
        set.decoder.width = 48
        set.paper.decoder.width = 96
        [[row]]
        preset = ["transformer", "m2"]
        min_count = [10, 20]
        [[row]]
        name = "wide"
        graph = "shared"
        set.decoder.width = 64
        vary.decoder.heads = [1, 2]
        vary.encoder.heads = [4]
        """
    )
    assert [row.name for row in grid.rows] == [
        *(f"{preset} min_count={n}" for preset in ("transformer", "m2") for n in (10, 20)),
        *(f"wide decoder.heads={heads} encoder.heads=4" for heads in (1, 2)),
    ]
    assert len(grid.cells) == 6 * 2 * 2
    first, *_, last = grid.cells
    assert (first.data, first.config.seed) == (Data("iu", None, 10, 0), 1)
    assert (last.data, last.config.seed) == (Data("iu", "shared", None, 3), 2)
    assert (first.config.decoder.width, last.config.decoder.width) == (48, 64)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_users_changes_win(grid_of, encoding):
    text = 'title = "Études"\r\ndataset = "iu"\ngraph = "iu"\nset.paper.decoder.width = 96'
    assert grid_of(text, encoding, size="paper").cells[0].config.decoder.width == 96
    changes = {"dataset": "ours", "settings": ["decoder.width=32"], "max_steps": 5, "seeds": [7]}
    (cell,) = grid_of(text, encoding, size="paper", **changes).cells
    assert (cell.config.decoder.width, cell.config.max_steps, cell.config.seed) == (32, 5, 7)
    assert cell.data == Data("ours")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("preset = planned", "not TOML"),
        ("\n", "is empty"),
        ('preset = "wordsat"\nset.decoder.gate = "token"', "Row 'wordsat'.*gate"),
        ('vary.decoder.kind = ["none", "lstn"]', "no decoder 'lstn'"),
        ("seed = 1", "unknown field `seed`"),
        ("set.seed = 1", "give seeds with `seeds`"),
        ("seeds = [1, 1]", "repeat"),
        ("seeds = []", "one seed or more"),
        ("folds = [1, 5]", "from 0 to 4"),
        ("preset = []", "one or more values"),
        ("vary.decoder.heads = 2", "one or more values"),
        ("vary.decoder.heads = [2, 3]", "Row 'default heads=3'.*3 heads do not divide"),
        ("vary.min_count = [2, 3]", "out of `vary`"),
        ('columns = ["blue"]', "'blue' is not a column"),
        ("scoring.topk = 5", "no setting named 'topk'"),
        ("scoring.top_k = 0", "1 or more"),
        ("[[row]]\n[[row]]", "Two rows are named"),
        ('[[row]]\nagainst = "other"', "no row named 'other'"),
        ('[[published]]\nsource = ""\nfigures.default = [0.1]', "1 figures for 4 columns"),
        ("\n".join(f"vary.a{n} = [1, 2]" for n in range(60)), "over 1,000 rows"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(grid_of, text, message):
    with pytest.raises(AtagError, match=message):
        grid_of(text)


def test_rows_are_chosen_by_name_number_or_wildcard():
    listed = list_grid("iu-small", rows=["r2gen*", "1", "classifier KG (20)"])
    assert [row["row"] for row in listed] == ["r2gen", "r2gen-cmn", "planned", "classifier KG (20)"]
    assert list_grid("iu-small", rows="planned") == list_grid("iu-small", rows=[1]) == [listed[2]]
    with pytest.raises(AtagError, match="No row matches 'gpt'"):
        list_grid("iu-small", rows=["gpt"])
    with pytest.raises(AtagError, match=r"neither a file nor.*iu-small"):
        list_grid("iu-tiny")
