"""Vision networks from timm or Hugging Face, or fixed filters: greyscale images to feature maps."""

import inspect
from pathlib import Path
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


class Architecture(msgspec.Struct, frozen=True):
    """What a run keeps, so that it can build its network with no file or download."""

    name: str
    channels: int
    stages: tuple[int, ...] = ()
    colours: int = 1
    hugging_face: dict[str, Any] | None = None
    """The model's own configuration."""


class Network(nn.Module):
    architecture: Architecture


def make_network(config: BackboneConfig, stored: Architecture | None) -> Network:
    if config.name == "filters":
        return _Filters(config.grid)
    is_hub_name = "/" in config.name or Path(config.name).is_dir()
    kind = _HuggingFace if (stored.hugging_face if stored else is_hub_name) else _Timm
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
        return [functional.layer_norm(stage, stage.shape[-1:]).movedim(-1, 1) for stage in stages]


class _Timm(_Pretrained):
    def __init__(self, config: BackboneConfig, stored: Architecture | None) -> None:
        import timm

        super().__init__()
        published: Any = timm.models.get_pretrained_cfg(config.name, allow_unregistered=False)
        stages = _stages(config)
        colours = stored.colours if stored else 3
        options: dict[str, Any] = {"features_only": True, "out_indices": stages}
        if published.fixed_input_size:
            options["img_size"] = config.image_size
        if config.weights and not stored:
            weights = _local_weights(config)
            colours = weights[f"{published.first_conv}.weight"].shape[1]
            options["pretrained_cfg_overlay"] = {"state_dict": weights}
        self.model = timm.create_model(config.name, not stored, in_chans=colours, **options)
        self.model.to(memory_format=torch.channels_last)
        channels = self.model.feature_info.channels()
        self.channels_last = getattr(self.model, "output_fmt", "NCHW") == "NHWC"
        self.architecture = Architecture(config.name, sum(channels), stages, colours)
        self.expect(config, published.mean, published.std, colours)

    def stages(self, image: Tensor) -> list[Tensor]:
        stages = self.model(image.contiguous(memory_format=torch.channels_last))
        return [stage if self.channels_last else stage.movedim(1, -1) for stage in stages]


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
        self.side = config.image_size // getattr(self.model.config, "patch_size", 1)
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
        return [self._as_map(states[stage]) for stage in self.chosen]

    def _as_map(self, state: Tensor) -> Tensor:
        if state.ndim == 4:
            return state.movedim(1, -1)
        side = min(self.side, int(state.shape[1] ** 0.5))  # class and register tokens come first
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
