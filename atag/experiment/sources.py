"""The snapshot that each cell learns from, and a hash of all that it reads."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from atag.errors import AtagError
from atag.experiment.grid import Cell
from atag.experiment.rows import Data, digest
from atag.io.atomic import sha256
from atag.snapshot import verified_manifest
from atag.workspace import Workspace


def exported_name(data: Data) -> str:
    """Of a snapshot in the folder that `export_snapshots` writes."""
    return f"{'split' if data.fold is None else f'fold-{data.fold}'}-{digest(data)}"


def is_snapshot(folder: Path | None) -> bool:
    return folder is not None and (folder / "snapshot.json").is_file()


@dataclass(frozen=True)
class Sources:
    """With `given`, a snapshot or a folder of exported ones, no database is opened or imported."""

    given: Path | None
    images: Path | None
    workspace: Workspace
    _snapshots: dict[Data, Path] = field(default_factory=dict)
    _contents: dict[Path, str] = field(default_factory=dict)
    _files: dict[Path, str] = field(default_factory=dict)

    def snapshot(self, data: Data) -> Path:
        if data not in self._snapshots:
            self._snapshots[data] = self._find(data)
        return self._snapshots[data]

    def key(self, cell: Cell) -> str:
        """Differs whenever the settings, the studies, their images or local weights do."""
        folder = self.snapshot(cell.data)
        if folder not in self._contents:
            self._contents[folder] = self._content(folder)
        backbone = cell.config.backbone
        paths = [Path(name) for name in (backbone.name, backbone.weights) if name]
        weights = [file for path in paths for file in (path, *sorted(path.glob("*")))]
        local = self._hashes([file for file in weights if file.is_file()])
        return digest(cell.config, self._contents[folder], local)

    def _find(self, data: Data) -> Path:
        if self.given is None:
            from atag.experiment.folds import workspace_snapshot

            return workspace_snapshot(data, self.workspace)
        for folder in (self.given, self.given / exported_name(data)):
            if is_snapshot(folder):
                return folder
        raise AtagError(
            f"{self.given} is no snapshot, and holds none for this row and fold. Write them with "
            "--export-snapshots, under the same --dataset and --fold."
        )

    def _content(self, folder: Path) -> str:
        manifest = verified_manifest(folder)
        studies = pl.read_parquet(
            folder / "studies.parquet", columns=["dataset", "images"], glob=False
        )
        images = [
            Path(self.images or manifest.image_roots[dataset], image["path"])
            for dataset, listed in studies.iter_rows()
            for image in listed
        ]
        return digest(manifest.content_hash, self._hashes(images))

    def _hashes(self, files: list[Path]) -> list[str]:
        new = [file for file in files if file not in self._files]
        with ThreadPoolExecutor() as readers:
            hashes = readers.map(lambda file: sha256(file) if file.is_file() else "", new)
            self._files.update(zip(new, hashes, strict=True))
        return [self._files[file] for file in files]
