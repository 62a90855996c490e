"""The run folder: all that generating needs, and no report text."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from msgspec.structs import replace
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from atag.errors import AtagError
from atag.io.atomic import atomic_path, disk_full_errors, read_versioned, sha256, verify_hashes
from atag.kg.ontology.lexicon import Lexicon
from atag.model.backbone import Backbone
from atag.model.config import Config
from atag.model.device import Device, choose_device
from atag.model.history import Epoch, draw_curves
from atag.model.networks import Architecture
from atag.model.reporter import Reporter, TextStatistics
from atag.model.run_formats import upgraded_config, upgraded_weights
from atag.model.run_location import locate_run, locate_snapshot, portable_path
from atag.snapshot import read_graph

FORMAT = 2
MANIFEST = "run.json"
_FILES = ("graph.json", "lexicon.json", "model.json", "weights.safetensors")


class RunManifest(msgspec.Struct, frozen=True):
    format: int
    config: Config
    snapshot: str
    """Where the snapshot lies. The file has a relative path, or none."""
    snapshot_hash: str
    history: dict[str, list[Epoch]] = {}
    """By phase."""
    files: dict[str, str] = {}
    """Each file's SHA-256. Empty until training has ended."""
    datasets: dict[str, int] = {}
    """How many training studies each gave."""
    calibrated_on: tuple[str, ...] = ()

    @property
    def seconds(self) -> dict[str, float]:
        """Each phase's training time."""
        return {phase: sum(e.seconds for e in epochs) for phase, epochs in self.history.items()}

    @classmethod
    def read(cls, run: Path | str) -> "RunManifest":
        folder = locate_run(run)
        manifest = read_versioned(folder / MANIFEST, cls, kind="run folder", newest=FORMAT)
        snapshot = locate_snapshot(folder, manifest.snapshot, manifest.snapshot_hash)
        return replace(manifest, snapshot=str(snapshot))

    def write(self, folder: Path, moves_to: Path | None = None) -> None:
        portable = replace(self, snapshot=portable_path(Path(self.snapshot), moves_to or folder))
        with atomic_path(folder / MANIFEST, overwrite=True, private=False) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(portable)))


class _Design(msgspec.Struct, frozen=True):
    """What the model is built from, beside its graph and lexicon."""

    config: Config
    backbone: Architecture
    language: TextStatistics
    frontal_size: int | None = None
    """What `backbone.frontal_size` came to."""
    fold_detectors: int = 0


@dataclass(frozen=True, slots=True, repr=False)
class Run:
    manifest: RunManifest
    model: Reporter

    def save(self, folder: Path, card: str, moves_to: Path | None = None) -> None:
        """The manifest goes last, and marks the run as whole. `card` becomes its README."""
        model, config = self.model, without_paths(self.model.config)
        architecture, size = model.backbone.network.architecture, model.backbone.image_size
        design = _Design(config, architecture, model.language, size, len(model.fold_detectors))
        contents = {
            "graph.json": msgspec.json.encode(model.graph),
            "lexicon.json": model.lexicon.to_json(),
            "model.json": msgspec.json.encode(design),
            "weights.safetensors": save({k: w.contiguous() for k, w in model.state_dict().items()}),
            "curves.svg": draw_curves(self.manifest.history).encode(),
            "README.md": card.encode(),
        }
        with disk_full_errors(folder):
            for name, content in contents.items():
                (folder / name).write_bytes(content)
        files = {name: sha256(folder / name) for name in _FILES}
        replace(self.manifest, format=FORMAT, config=config, files=files).write(folder, moves_to)

    @classmethod
    @torch.random.fork_rng(devices=[])  # building a model draws random numbers
    def load(cls, folder: Path | str, device: Device | None = None) -> "Run":
        """From a folder, or from the Hugging Face Hub by a name such as `lab/chest-run`.

        `device` is by default a CUDA GPU if there is one, and else the CPU.
        """
        device, folder = choose_device(device), locate_run(folder)
        manifest = RunManifest.read(folder)
        if not manifest.files:
            raise AtagError(f"{folder} is unfinished. Repeat its `atag train` command to resume.")
        hashes = {name: manifest.files.get(name) for name in _FILES}
        verify_hashes(folder, hashes, remedy="Copy the run again.")
        try:
            design = msgspec.json.decode((folder / "model.json").read_bytes(), type=_Design)
            if design.config != manifest.config:
                raise AtagError(f"The settings in {folder / MANIFEST} have changed. Copy it again.")
            config = upgraded_config(design.config, manifest.format)
            sized = replace(config.backbone, frontal_size=design.frontal_size)
            model = Reporter(
                config,
                read_graph(folder),
                Lexicon.from_json((folder / "lexicon.json").read_bytes()),
                design.language,
                Backbone(sized, design.backbone).to(device),
            )
            model.add_detectors(deepcopy(model.detector) for _ in range(design.fold_detectors))
            weights = load_file(folder / "weights.safetensors")
            model.load_state_dict(upgraded_weights(weights, model, manifest.format))
        except torch.OutOfMemoryError:
            raise  # the files may well be sound
        except (msgspec.DecodeError, SafetensorError, RuntimeError) as error:
            raise AtagError(
                f"The files of {folder} do not fit each other ({type(error).__name__}). "
                "Copy the run again."
            ) from error
        return cls(manifest, model)


def without_paths(config: Config) -> Config:
    """A run holds its backbone's weights, so it needs only the names of their files."""
    backbone = config.backbone
    is_folder = Path(backbone.name).is_absolute()
    name = Path(backbone.name).name if is_folder else backbone.name
    return replace(
        config, backbone=replace(backbone, name=name, weights=Path(backbone.weights).name)
    )
