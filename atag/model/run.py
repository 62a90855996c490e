"""The run folder: all that generating needs, and no report text."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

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
from atag.snapshot import read_graph

FORMAT = 2
MANIFEST = "run.json"
_FILES = ("graph.json", "lexicon.json", "model.json", "weights.safetensors")


class RunManifest(msgspec.Struct, frozen=True):
    format: int
    config: Config
    snapshot: str
    """Where the snapshot lay."""
    snapshot_hash: str
    history: dict[str, list[Epoch]] = {}
    """By phase."""
    files: dict[str, str] = {}
    """Each file's SHA-256. Empty until training has ended."""

    @property
    def seconds(self) -> dict[str, float]:
        """Each phase's training time."""
        return {phase: sum(e.seconds for e in epochs) for phase, epochs in self.history.items()}

    @classmethod
    def read(cls, folder: Path) -> "RunManifest":
        return read_versioned(folder / MANIFEST, cls, kind="run folder", newest=FORMAT)

    def write(self, folder: Path) -> None:
        with atomic_path(folder / MANIFEST, overwrite=True) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self)))


class _Design(msgspec.Struct, frozen=True):
    """What the model is built from, beside its graph and lexicon."""

    config: Config
    backbone: Architecture
    language: TextStatistics


@dataclass(frozen=True, slots=True, repr=False)
class Run:
    manifest: RunManifest
    model: Reporter

    def save(self, folder: Path) -> None:
        """The manifest goes last, and marks the run as whole."""
        model = self.model
        design = _Design(model.config, model.backbone.network.architecture, model.language)
        contents = {
            "graph.json": msgspec.json.encode(model.graph),
            "lexicon.json": model.lexicon.to_json(),
            "model.json": msgspec.json.encode(design),
            "curves.svg": draw_curves(self.manifest.history).encode(),
        }
        weights = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
        with disk_full_errors(folder):
            for name, content in contents.items():
                (folder / name).write_bytes(content)
            save_file(weights, folder / "weights.safetensors")
        files = {name: sha256(folder / name) for name in _FILES}
        msgspec.structs.replace(self.manifest, files=files).write(folder)

    @classmethod
    def load(cls, folder: Path | str, device: Device | None = None) -> "Run":
        """Onto `device`: by default a CUDA GPU if there is one, and else the CPU."""
        folder, device = Path(folder).expanduser(), choose_device(device)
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
            model = Reporter(
                config,
                read_graph(folder),
                Lexicon.from_json((folder / "lexicon.json").read_bytes()),
                design.language,
                Backbone(config.backbone, design.backbone).to(device),
            )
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
