"""The snapshot that each cell learns from, and a hash of all that it reads."""

from dataclasses import dataclass, field
from pathlib import Path

from atag.errors import AtagError
from atag.experiment.code_version import TRAINING, code_version
from atag.experiment.grid import Cell
from atag.experiment.rows import Data, digest
from atag.io.identity import file_digests
from atag.snapshot import is_snapshot, read_studies, verified_manifest
from atag.workspace import Workspace, WorkspaceLike


def exported_name(data: Data) -> str:
    """Of a snapshot in the folder that `export_snapshots` writes."""
    return f"{'split' if data.fold is None else f'fold-{data.fold}'}-{digest(data)}"


def workspace_snapshot(data: Data, workspace: WorkspaceLike, out: Path | None = None) -> Path:
    from atag.etl.snapshots import export_snapshot  # brings in the databases

    if not (graph := data.graph or data.dataset):
        raise AtagError("Name a dataset, with `dataset` in the file or with --dataset.")
    datasets = [data.dataset] if data.dataset else []
    return export_snapshot(
        graph, datasets, out, workspace, min_count=data.min_count, fold=data.fold
    )


@dataclass(frozen=True)
class Sources:
    """With `given`, a snapshot or a folder of exported ones, no database is opened or imported."""

    given: Path | None
    images: Path | None
    workspace: Workspace
    _snapshots: dict[Data, Path] = field(default_factory=dict)
    _contents: dict[Path, str] = field(default_factory=dict)
    _files: dict[Path, str | None] = field(default_factory=dict)

    def snapshot(self, data: Data) -> Path:
        if data not in self._snapshots:
            self._snapshots[data] = self._find(data)
        return self._snapshots[data]

    def key(self, cell: Cell) -> str:
        """Changes with the settings, the studies, their images, local weights and the code."""
        folder = self.snapshot(cell.data)
        if folder not in self._contents:
            self._contents[folder] = self._content(folder)
        backbone = cell.config.backbone
        paths = [Path(name) for name in (backbone.name, backbone.weights) if name]
        weights = [file for path in paths for file in (path, *sorted(path.glob("*")))]
        local = self._hashes([file for file in weights if file.is_file()])
        return digest(cell.config, self._contents[folder], local, code_version(TRAINING))

    def _find(self, data: Data) -> Path:
        if self.given is None:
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
        studies = read_studies(folder, ["dataset", "images"])
        images = [
            Path(self.images or manifest.image_roots[dataset], image["path"])
            for dataset, listed in studies.iter_rows()
            for image in listed
        ]
        return digest(manifest.content_hash, self._hashes(images))

    def _hashes(self, files: list[Path]) -> list[str | None]:
        new = [file for file in files if file not in self._files]
        self._files.update(zip(new, file_digests(new), strict=True))
        return [self._files[file] for file in files]
