"""Vision networks from timm or Hugging Face, or fixed filters: greyscale images to feature maps."""

import inspect
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from atag.errors import AtagError, require
from atag.model.config import DINOV2_SMALL, BackboneConfig

# The middle of DINOv2 sees more in a radiograph than its end.
_BEST_STAGES = {DINOV2_SMALL: {"best": (7,), "best two": (5, 7)}}
_TIMM_HUB, _XRV = ("hf_hub:", "hf-hub:"), "torchxrayvision/"
_XRV_SCALE = 0.5, 1 / 2048
"""The mean and deviation that take pixels from 0 to 1 to TorchXRayVision's -1024 to 1024."""


class Architecture(msgspec.Struct, frozen=True):
    """What a run keeps, so that it can build its network with no file or download."""

    name: str
    channels: int
    stages: tuple[int, ...] = ()
    colours: int = 1
    hugging_face: dict[str, Any] | None = None
    """The model's own configuration."""
    timm_options: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET
    """The `model_args` of a timm model from the Hub."""


class Network(nn.Module):
    architecture: Architecture


def make_network(config: BackboneConfig, stored: Architecture | None) -> Network:
    if config.name == "filters":
        return _Filters(config.grid)
    is_timm = config.name.startswith((*_TIMM_HUB, _XRV)) or not (
        "/" in config.name or Path(config.name).is_dir()
    )
    kind = _Timm if (not stored.hugging_face if stored else is_timm) else _HuggingFace
    try:
        return kind(config, stored)
    except AtagError:
        raise
    except Exception as error:  # timm, transformers and the hub raise many kinds
        raise AtagError(
            f"The backbone {config.name!r} did not load: {error} Name a timm model, or a Hugging "
            "Face model or folder. Weights come once from huggingface.co; offline, copy them "
            "into HF_HOME."
        ) from error


def _stages(config: BackboneConfig) -> tuple[int, ...]:
    if isinstance(config.stages, str):
        return _BEST_STAGES.get(config.name, {}).get(config.stages, (-1,))
    return config.stages


class _Pretrained(Network):
    model: Any

    def expect(self, config: BackboneConfig, mean: Any, deviation: Any, colours: int) -> None:
        if config.normalize:
            mean, deviation = ([value] * colours for value in config.normalize)
        self.mean = nn.Buffer(torch.tensor(mean)[:colours, None, None])
        self.deviation = nn.Buffer(torch.tensor(deviation)[:colours, None, None])

    def stages(self, image: Tensor) -> list[Tensor]:
        """Each [images, height, width, channels]."""
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> list[Tensor]:
        stages = self.stages((pixels - self.mean) / self.deviation)
        return [functional.layer_norm(s.float(), s.shape[-1:]).movedim(-1, 1) for s in stages]


class _Timm(_Pretrained):
    def __init__(self, config: BackboneConfig, stored: Architecture | None) -> None:
        import timm

        super().__init__()
        source = name = stored.name if stored else config.name
        extra = dict(stored.timm_options or {}) if stored else {}
        weights = None
        if name.startswith(_TIMM_HUB):
            described, name, extra = timm.models.load_model_config_from_hf(name.partition(":")[2])
            published: Any = SimpleNamespace(**vars(timm.models.PretrainedCfg()) | described)
        else:
            if name.startswith(_XRV):
                source = name = "densenet121"
                weights = _xrv_weights(config.name.removeprefix(_XRV))
            published = timm.models.get_pretrained_cfg(name, allow_unregistered=False)
        mean, deviation = ([v] for v in _XRV_SCALE) if weights else (published.mean, published.std)
        colours = stored.colours if stored else published.input_size[0]
        stages = _stages(config)
        options: dict[str, Any] = {**extra, "features_only": True, "out_indices": stages}
        if published.fixed_input_size:
            options["img_size"] = config.largest_size
            if config.largest_size != config.image_size:
                options["dynamic_img_size"] = True
        if config.weights and not stored:
            weights = _local_weights(config)
        if weights:
            colours = weights[f"{published.first_conv}.weight"].shape[1]
            options["pretrained_cfg_overlay"] = {"state_dict": weights}
        options["in_chans"] = colours
        self.model = timm.create_model(source, not stored, **options)
        self.model.to(memory_format=torch.channels_last)
        channels = self.model.feature_info.channels()
        self.channels_last = getattr(self.model, "output_fmt", "NCHW") == "NHWC"
        self.architecture = Architecture(
            name, sum(channels), stages, colours, timm_options=extra or msgspec.UNSET
        )
        self.expect(config, mean, deviation, colours)

    def stages(self, image: Tensor) -> list[Tensor]:
        stages = self.model(image.contiguous(memory_format=torch.channels_last))
        return [stage if self.channels_last else stage.movedim(1, -1) for stage in stages]


def _xrv_weights(name: str) -> dict[str, Tensor]:
    """TorchXRayVision downloads and reads its own file. Its DenseNet is timm's with one colour."""
    library = require("torchxrayvision", extra="torchxrayvision")
    if not name.startswith("densenet121") or name not in library.models.model_urls:
        known = [_XRV + each for each in library.models.model_urls if each.startswith("densenet")]
        raise AtagError(f"There is no backbone {_XRV}{name}. Choose from: {', '.join(known)}.")
    with redirect_stdout(sys.stderr):  # its progress bar
        features = library.models.DenseNet(weights=name).features
    return dict(features.state_dict(prefix="features."))


def _local_weights(config: BackboneConfig) -> dict[str, Tensor]:
    """The file's weights without any classifier. timm alone would skip missing ones."""
    import timm

    path = Path(config.weights).expanduser()
    if not path.is_file() or path.suffix != ".safetensors":
        raise AtagError(f"{path} is not a .safetensors file. ATAG never loads a pickle.")
    weights = load_file(path)
    with torch.device("meta"):
        wanted = timm.create_model(config.name, num_classes=0).state_dict()
    missing = [name for name in wanted if name not in weights and "num_batches" not in name]
    if missing:
        raise AtagError(
            f"{path} lacks {len(missing)} of the weights of {config.name}, such as {missing[0]}. "
            f"Its own names begin with {min(weights, default='nothing')}. Rename them, or set "
            "backbone.name to the model that they are for."
        )
    return {name: tensor for name, tensor in weights.items() if name in wanted}


class _HuggingFace(_Pretrained):
    def __init__(self, config: BackboneConfig, stored: Architecture | None) -> None:
        super().__init__()
        library = require("transformers", extra="huggingface")
        if config.weights:
            raise AtagError(
                "backbone.weights is for timm models. Name this model's folder instead."
            )
        safely = {"trust_remote_code": False}
        if stored and stored.hugging_face:
            settings = library.AutoConfig.for_model(**stored.hugging_face)
            model = library.AutoModel.from_config(settings, **safely)
            mean, deviation = [0.0] * 3, [1.0] * 3  # the run's weights hold the real ones
        else:
            model = library.AutoModel.from_pretrained(config.name, use_safetensors=True, **safely)
            processor = library.AutoImageProcessor.from_pretrained(config.name, **safely)
            mean, deviation = processor.image_mean, processor.image_std
        self.model = getattr(model, "vision_model", model).float()
        self.chosen = _stages(config)
        self.patch = getattr(self.model.config, "patch_size", 1)
        stretches = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if stretches else {}
        colours = getattr(self.model.config, "num_channels", 3)
        self.expect(config, mean, deviation, colours)
        with torch.no_grad():
            maps = self.eval()(torch.zeros(1, 1, config.image_size, config.image_size))
        described = msgspec.json.decode(model.config.to_json_string(use_diff=False))
        described.pop("_name_or_path", None)
        self.architecture = stored or Architecture(
            "", sum(stage.shape[1] for stage in maps), self.chosen, colours, described
        )

    def stages(self, image: Tensor) -> list[Tensor]:
        states = self.model(image, output_hidden_states=True, **self.options).hidden_states
        return [self._as_map(states[stage], image.shape[-1]) for stage in self.chosen]

    def _as_map(self, state: Tensor, pixels: int) -> Tensor:
        if state.ndim == 4:
            return state.movedim(1, -1)
        # Class and register tokens come first.
        side = min(pixels // self.patch, int(state.shape[1] ** 0.5))
        return state[:, -side * side :].reshape(len(state), side, side, -1)


class _Filters(Network):
    """Brightness, edges and blobs at three scales: their mean and extremes in each cell."""

    SCALES = (1.0, 2.0, 3.5)

    def __init__(self, grid: int) -> None:
        super().__init__()
        self.grid = grid
        y, x = torch.meshgrid(torch.arange(-9.0, 10), torch.arange(-9.0, 10), indexing="ij")
        kernels = []
        for scale in self.SCALES:
            u, v = x / scale, y / scale
            bell = torch.exp(-(u**2 + v**2) / 2)
            shapes = (torch.ones_like(u), u, v, 1 - u**2, 1 - v**2, 2 - u**2 - v**2)
            kernels += [shape * bell / bell.sum() for shape in shapes]
        self.kernels = nn.Buffer(torch.stack(kernels)[:, None])
        self.architecture = Architecture("filters", 3 * len(kernels))

    def forward(self, pixels: Tensor) -> list[Tensor]:
        responses = functional.conv2d(functional.pad(pixels, (9,) * 4, "replicate"), self.kernels)
        extremes = functional.adaptive_max_pool2d(torch.cat([responses, -responses], 1), self.grid)
        return [responses, extremes]
