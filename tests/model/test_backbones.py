"""Other people's backbones, as the same architectures with random weights, and precision."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from msgspec.structs import replace
from PIL import Image
from safetensors.torch import save_file
from torch.nn import functional
from torch.testing import assert_close

from atag.errors import AtagError
from atag.model import cpu
from atag.model.backbone import Backbone
from atag.model.config import BackboneConfig
from atag.model.data.resolution import with_frontal_size
from atag.model.presets import configure
from atag.snapshot import Snapshot


def normalised(tokens):
    return functional.layer_norm(tokens, tokens.shape[-1:])


def assert_travels(backbone, pixels):
    """A run rebuilds it from its architecture and its weights alone."""
    copy = Backbone(replace(backbone.config, name="gone"), backbone.network.architecture)
    copy.load_state_dict(backbone.state_dict())
    assert_close(copy(pixels), backbone(pixels))


@pytest.fixture
def vit(hub, tmp_path):
    """A small timm Transformer on the Hub, with arguments and a pixel scale of its own."""
    torch.manual_seed(0)
    model = timm.create_model("test_vit", depth=2, img_size=32, num_classes=0).eval()
    scale = {"mean": [0.3] * 3, "std": [0.1] * 3, "input_size": [3, 32, 32], "num_classes": 0}
    described = {
        "architecture": "test_vit",
        "model_args": {"depth": 2, "img_size": 32},
        "pretrained_cfg": model.pretrained_cfg | scale,
    }
    hub["lab/chest-vit"] = folder = tmp_path / "vit"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(described))
    save_file(model.state_dict(), folder / "model.safetensors")
    return model


def test_a_timm_model_from_the_hub_sees_what_it_would_by_itself(vit, hub):
    backbone = Backbone(BackboneConfig(name="hf_hub:lab/chest-vit", image_size=32, grid=2))
    pixels = torch.rand(2, 32, 32)
    image = ((pixels - 0.3) / 0.1)[:, None].expand(-1, 3, -1, -1)
    (last,) = vit.forward_intermediates(image, 1, output_fmt="NLC", intermediates_only=True)
    assert_close(backbone(pixels), normalised(last), atol=1e-4, rtol=0)
    hub.clear()
    assert_travels(backbone, pixels)


def test_frontal_views_are_larger_and_any_precision_or_threads_agree(vit, monkeypatch):
    config = BackboneConfig(name="hf_hub:lab/chest-vit", image_size=32, frontal_size=64, grid=2)
    pixels = torch.rand(64, 64).numpy()
    images = [SimpleNamespace(pixels=pixels, frontal_score=score) for score in (-1, 1, -1, 1)]
    exact = Backbone(replace(config, precision="float32"))
    expected = exact.extract_features(images).float()
    assert_close(expected[1], exact(torch.from_numpy(pixels)[None])[0], atol=5e-3, rtol=0)
    assert expected[0].equal(expected[2]) and not expected[0].allclose(expected[1], atol=0.1)

    monkeypatch.setattr(cpu, "has_bf16", lambda: True)
    fast, threads = Backbone(config), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        found = fast.extract_features(images).float()
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert 0 < (found - expected).norm() / expected.norm() < 0.05
    assert fast.fingerprint() != exact.fingerprint()


def test_rad_dino_gets_the_pixels_of_its_own_processor(tmp_path, monkeypatch):
    library = pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)  # a folder of that name stands in for the download
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = library.Dinov2Model(library.Dinov2Config(image_size=518, patch_size=14, **sizes)).eval()
    processor = library.BitImageProcessor(
        size={"shortest_edge": 518},
        crop_size={"height": 518, "width": 518},
        image_mean=[0.5307] * 3,
        image_std=[0.2583] * 3,
    )
    for part in (model, processor):
        part.save_pretrained("microsoft/rad-dino")
    config = configure(settings={"backbone.name": "microsoft/rad-dino"}).backbone
    assert (config.image_size, config.grid) == (518, 16)

    backbone, greys = Backbone(replace(config, grid=37)), torch.randint(256, (518, 518)).byte()
    inputs = processor(Image.fromarray(greys.numpy()), return_tensors="pt")
    expected = model(**inputs, output_hidden_states=True).hidden_states[-1][:, 1:]
    assert_close(backbone(greys[None] / 255), normalised(expected), atol=2e-3, rtol=0)
    assert_travels(backbone, greys[None] / 255)


def test_a_torchxrayvision_densenet_gets_the_pixels_of_its_own_library(monkeypatch):
    xrv = pytest.importorskip("torchxrayvision")
    theirs = xrv.models.DenseNet().eval()
    monkeypatch.setattr(xrv.models, "DenseNet", lambda weights: theirs)
    config = configure(settings="backbone.name=torchxrayvision/densenet121-res224-all").backbone
    backbone, greys = Backbone(config), torch.randint(256, (224, 224))
    image = torch.from_numpy(xrv.utils.normalize(greys.numpy(), 255, reshape=True))
    expected = theirs.features(image[None]).relu().flatten(2).mT
    assert_close(backbone(greys[None] / 255), normalised(expected), atol=5e-3, rtol=0)
    assert_travels(backbone, greys[None] / 255)
    with pytest.raises(AtagError, match="densenet121-res224-chex"):
        Backbone(replace(config, name="torchxrayvision/resnet50"))


@pytest.mark.parametrize(("side", "expected"), [(256, None), (512, 448)])
def test_frontal_views_get_448_pixels_where_images_have_them(snapshot, tmp_path, side, expected):
    data = Snapshot.load(snapshot)
    (tmp_path / "images").mkdir()
    Image.fromarray(np.eye(side, dtype=np.uint8)).save(tmp_path / "one.png")
    for image in data.studies["images"].explode().to_list():
        (tmp_path / image["path"]).hardlink_to(tmp_path / "one.png")
    assert with_frontal_size(configure(), data, tmp_path, tmp_path).frontal_size == expected
    assert with_frontal_size(configure("trans-ag"), data, tmp_path, tmp_path).frontal_size is None
