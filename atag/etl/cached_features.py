"""Taking images out of the feature cache, which training fills."""

from collections.abc import Collection
from pathlib import Path

from safetensors import SafetensorError, safe_open

from atag.files import discard_drafts, sha256
from atag.workspace import Workspace


def forget_images(images: Collection[Path], workspace: Workspace) -> int:
    """Delete each shard that holds one of the images, and say how many.

    Shards know an image by its SHA-256 alone, so if one of the files is gone, every shard goes.
    """
    for folder in workspace.find("features/**/"):
        discard_drafts(folder)
    shards = workspace.find("features/**/*.safetensors") if images else []
    if shards and all(image.is_file() for image in images):
        digests = set(map(sha256, images))
        shards = [shard for shard in shards if _may_hold(shard, digests)]
    for shard in shards:
        shard.unlink(missing_ok=True)
    return len(shards)


def _may_hold(shard: Path, digests: set[str]) -> bool:
    try:
        with safe_open(shard, framework="numpy") as tensors:
            return not digests.isdisjoint(tensors.keys())
    except (SafetensorError, OSError):
        return True
