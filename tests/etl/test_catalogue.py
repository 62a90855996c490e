import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from atag.errors import AtagError
from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.schema import (
    FORMAT,
    FORMAT_TABLE,
    datasets,
    metadata,
    removed_patients,
    studies,
)


def test_the_migrations_lead_to_the_schema(each_catalogue):
    with open_catalogue(write=True) as catalogue:
        context = MigrationContext.configure(catalogue, opts={"version_table": FORMAT_TABLE})
        assert context.get_current_revision() == str(FORMAT)
        assert compare_metadata(context, metadata) == []


def test_a_newer_format_is_refused_by_name(each_catalogue):
    with open_catalogue(write=True) as catalogue:
        catalogue.execute(sa.text(f"UPDATE {FORMAT_TABLE} SET version_num = '99'"))
    with pytest.raises(AtagError, match=r"format 99.*Upgrade"), open_catalogue():
        pass


def test_a_reader_keeps_its_view_while_a_writer_commits(each_catalogue, select):
    with open_catalogue(write=True):
        pass
    with open_catalogue() as reader:
        assert reader.execute(removed_patients.select()).all() == []
        with open_catalogue(write=True) as writer:
            writer.execute(removed_patients.insert().values(dataset="a", digest="b"))
        assert reader.execute(removed_patients.select()).all() == []
    assert select("SELECT dataset, digest FROM removed_patients") == [("a", "b")]


def test_a_database_error_quotes_no_row(each_catalogue):
    with pytest.raises(AtagError, match=r"(?i)not.null") as error:  # noqa: SIM117
        with open_catalogue(write=True) as catalogue:
            catalogue.execute(studies.insert().values(key=1, text="secret"))
    assert "secret" not in str(error.value)


def test_a_damaged_file_is_named(workspace):
    (workspace.folder() / "catalogue.sqlite").write_text("no database" * 100)
    with pytest.raises(AtagError, match=r"catalogue\.sqlite.*not a database"), open_catalogue():
        pass


@pytest.mark.parametrize("password", ["secret", "sec@secret"])
def test_a_wrong_password_is_neither_shown_nor_a_switch_to_sqlite(
    postgresql, workspace, monkeypatch, password
):
    server = postgresql.rpartition("@")[2]
    monkeypatch.setenv("ATAG_CATALOGUE_URL", f"postgresql://atag:{password}@{server}/postgres")
    with pytest.raises(AtagError, match="password") as error, open_catalogue():
        pass
    assert "secret" not in str(error.value)
    assert not (workspace.home / "catalogue.sqlite").exists()


def test_rows_of_format_1_survive_the_migration(each_catalogue, monkeypatch, select):
    upgrade = command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda settings, _: upgrade(settings, "1"))
        with open_catalogue(write=True) as catalogue:
            record = '{"name": "h", "fingerprints": {}, "source": {"split_file": "s.csv"}}'
            catalogue.execute(datasets.insert().values(name="h", record=record, lexicon=b""))
            catalogue.exec_driver_sql(
                "INSERT INTO studies VALUES (1, 'h', 'A', '', 'P', 'test', 'test', true, null, "
                "'', '', 'Mass.')"
            )
    assert select("SELECT text, date, listed_split FROM studies") == [("Mass.", None, "test")]
