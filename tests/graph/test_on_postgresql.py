from atag.etl.catalogue.evidence import study_evidence
from atag.etl.cohort import find_cohort
from atag.etl.curation import decide
from atag.etl.explanation import explain
from atag.etl.snapshots import export_snapshot
from tests.etl.conftest import postgresql  # noqa: F401 (a fixture)
from tests.graph.corpus import TESTING, TRAINING, build_corpus


def answers():
    decide("merge", "ward", "mass", other="nodule", why="one class")
    return (
        export_snapshot("ward").name,
        explain("ward", "effusion", other="atelectasis").evidence,
        find_cohort("ward", ["left effusion"], ["fracture"], sentences=True).studies.rows(),
        list(study_evidence("ward")),
    )


def test_postgresql_gives_the_answers_of_sqlite(request, ward, tmp_path, monkeypatch):
    server = request.getfixturevalue("postgresql")
    expected = answers()
    monkeypatch.setenv("ATAG_CATALOGUE_URL", f"{server}/postgres")
    build_corpus(tmp_path, "ward", TRAINING, TESTING)
    assert answers() == expected
