"""The run folder: all that generating needs, and no report text."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from safetensors.torch import load_file, save_file

from atag.errors import AtagError
from atag.files import read_versioned, sha256, staged, verify_hashes
from atag.kg.ontology.lexicon import Lexicon
from atag.model.backbone import Backbone
from atag.model.config import Config
from atag.model.reporter import Reporter
from atag.model.vocabulary import Vocabulary
from atag.snapshot import read_graph

FORMAT = 1
MANIFEST = "run.json"


class Manifest(msgspec.Struct, frozen=True):
    format: int
    config: Config
    snapshot: str
    """Where the snapshot lay."""
    snapshot_hash: str
    validation: dict[str, list[float | None]] = {}
    """Each phase's score after each epoch."""
    files: dict[str, str] = {}
    """Each file's SHA-256. Empty until training has ended."""

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return read_versioned(folder / MANIFEST, cls, kind="run folder", newest=FORMAT)

    def write(self, folder: Path) -> None:
        with staged(folder / MANIFEST, overwrite=True) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self)))


@dataclass(frozen=True, slots=True)
class Run:
    manifest: Manifest
    model: Reporter

    def save(self, folder: Path) -> None:
        """The manifest goes last, and marks the run as whole."""
        contents = {
            "graph.json": msgspec.json.encode(self.model.graph),
            "lexicon.json": self.model.lexicon.to_json(),
            "vocabulary.json": msgspec.json.encode(self.model.vocabulary.tokens),
        }
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        weights = {name: tensor.contiguous() for name, tensor in self.model.state_dict().items()}
        save_file(weights, folder / "weights.safetensors")
        files = {name: sha256(folder / name) for name in (*contents, "weights.safetensors")}
        msgspec.structs.replace(self.manifest, files=files).write(folder)

    @classmethod
    def load(cls, folder: Path) -> "Run":
        manifest = Manifest.read(folder)
        if not manifest.files:
            raise AtagError(f"{folder} is unfinished. Repeat its `atag train` command to go on.")
        verify_hashes(folder, manifest.files, remedy="Copy the run again.")
        model = Reporter(
            manifest.config,
            read_graph(folder),
            Lexicon.from_json((folder / "lexicon.json").read_bytes()),
            Vocabulary(msgspec.json.decode((folder / "vocabulary.json").read_bytes())),
            Backbone(manifest.config.backbone, pretrained=False),
        )
        model.load_state_dict(load_file(folder / "weights.safetensors"))
        return cls(manifest, model)
