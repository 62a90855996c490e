"""The input and output files of the ReXrank leaderboard: one JSON object of studies by id."""

import json
import re
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from typing import Any

from atag.errors import AtagError, redact_id
from atag.io.archives import File
from atag.io.encoding import open_text
from atag.model.drafts import Draft, Failure
from atag.model.study_files import StudyFiles
from atag.types import parse_view

_OBJECT_OF_OBJECTS = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*\{')


class Submission:
    """ReXrank's input file, and the same with a `model_prediction` for each study.

    `images` is the folder that its image paths start from, by default the file's own.

    >>> submission = Submission("ReXRank_IUXray_test.json", images="iu_xray/images")
    >>> results = ReportWriter("run").write_all(submission.studies, wording="plain")
    >>> text = submission.to_json(results)
    """

    def __init__(self, path: Path | str, images: Path | str | None = None) -> None:
        self._path = Path(path)
        self._root = Path(images or self._path.parent)
        try:
            with open_text(File.at(self._path)) as text:
                self._entries: dict[str, Any] = json.load(text)  # the published files hold NaN
        except json.JSONDecodeError as error:
            raise AtagError(f"{path} is not valid JSON, at line {error.lineno}.") from None
        self.studies = [self._study(*entry) for entry in self._entries.items()]

    @staticmethod
    def is_input(path: Path) -> bool:
        """Whether a file has that shape, and not that of a table."""
        if not path.is_file() or (file := File.at(path)).suffix != ".json":
            return False
        with open_text(file) as text:
            return bool(_OBJECT_OF_OBJECTS.match(text.read(4096)))

    def to_json(self, results: Iterable[Draft | Failure]) -> str:
        """From a result for each of `studies`. ReXrank needs every id, so a failure gives ""."""
        answered = {
            study: {**entry, "model_prediction": _prediction(result)}
            for (study, entry), result in zip(self._entries.items(), results, strict=True)
        }
        return json.dumps(answered, indent=2)

    def _study(self, study: str, entry: Any) -> StudyFiles:
        match entry:
            case {"image_path": [*paths]} if all(isinstance(path, str) for path in paths):
                views = entry.get("frontal_lateral")
                views = views[: len(paths)] if isinstance(views, list) else []
                return StudyFiles(
                    study,
                    [
                        (self._root / path.lstrip("/"), parse_view(str(view)))  # as MIMIC's begin
                        for path, view in zip_longest(paths, views)
                    ],
                    indication=context if isinstance(context := entry.get("context"), str) else "",
                )
        raise AtagError(
            f"{self._path}: the study {redact_id(study)!r} has no list of paths in `image_path`."
        )


def _prediction(result: Draft | Failure) -> str:
    """In the form that ReXrank gives its references."""
    if isinstance(result, Failure):
        return ""
    return f"Findings: {result.findings_text} Impression: {result.impression_text}".strip()
