"""From whatever a user gives to the studies in it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from atag.errors import AtagError
from atag.io.tables import Table, is_frame
from atag.model.rexrank import Submission
from atag.model.study_files import StudyFiles, read_studies
from atag.model.study_folders import find_studies

Studies = Table | Iterable[StudyFiles]
"""A folder, a table in a file or a frame, ReXrank's input, or a list of studies."""


class Batch(NamedTuple):
    studies: list[StudyFiles]
    submission: Submission | None = None
    """If they come from ReXrank's input file."""

    @classmethod
    def of_arguments(cls, files: Sequence[Path], table: Path | None, root: Path | None) -> "Batch":
        """From the command line: one study's files, or a folder, or a table."""
        if bool(files) == bool(table):
            raise AtagError("Give either one study's images, or a folder, or else --studies TABLE.")
        if root and not table:
            raise AtagError("--images says where the paths in --studies start. Give both.")
        if table:
            return cls.of(table, root)
        if not any(path.is_dir() for path in files):
            return cls([StudyFiles.of(files)])
        if len(files) > 1:
            raise AtagError("Give one folder and nothing beside it: the one that holds them all.")
        return cls.of(files[0])

    @classmethod
    def of(cls, source: Studies, root: Path | None = None) -> "Batch":
        """`root` is where a table's relative paths start."""
        if isinstance(source, str | Path):
            if Path(source).is_dir():
                return cls(find_studies(source))
            if Submission.is_input(Path(source)):
                submission = Submission(source, root)
                return cls(submission.studies, submission)
        elif not is_frame(source):
            studies = list(cast(Iterable[object], source))
            if not all(isinstance(study, StudyFiles) for study in studies):
                raise AtagError("Give a folder, a table or a frame. For one study, use `write`.")
            return cls(cast(list[StudyFiles], studies))
        return cls(read_studies(cast(Table, source), root))

    @property
    def single(self) -> bool:
        """Whether it is one study whose files were named one by one."""
        return self.studies[0].origin == "arguments"
