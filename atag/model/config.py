"""Every setting of a model and its training. The defaults are those of the preset `planned`."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"

Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0)]
Rate = Annotated[float, Meta(ge=0, lt=1)]
Share = Annotated[float, Meta(ge=0, le=1)]


def _check_heads(width: int, heads: int) -> None:
    if width % heads:
        raise ValueError(f"{heads} heads do not divide a width of {width}")


class _Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class BackboneConfig(_Settings, frozen=True):
    name: str = DINOV2_SMALL
    """A timm model, a Hugging Face name or folder, or `filters`, which need no download."""
    weights: str = ""
    """A safetensors file to load into a timm model, in place of its published weights."""
    normalize: tuple[float, float] | None = None
    """The mean and deviation of pixels, from 0 to 1, if not the published ones."""
    image_size: Count = 224
    frontal_size: Count | Literal["auto"] | None = "auto"
    """A larger size for frontal views. `auto` doubles the default backbone's default size, if
    training images have the pixels and there is a detector on a grid of 16 or more.
    """
    precision: Literal["auto", "float32"] = "auto"
    """`auto` computes frozen features in 16 bits where the processor is faster at that."""
    repair: bool = True
    """Whether plain borders are cropped, negatives inverted, and images turned upright."""
    grid: Count = 16
    """Features are pooled to this many positions a side."""
    stages: tuple[int, ...] | Literal["best", "best two"] = "best two"
    """Which feature maps are joined. Where the best are not known, the last one is taken."""
    fine_tune: Literal["none", "last", "all"] = "none"
    """`last` is the last quarter of its layers."""
    tuned_with: Literal["encoder", "decoder"] = "encoder"

    def __post_init__(self) -> None:
        if self.fine_tune != "none" and self.largest_size != self.image_size:
            raise ValueError("a backbone that is fine-tuned takes one size, and no frontal_size")

    @property
    def largest_size(self) -> int:
        """The size at which images are read."""
        return max(self.image_size, self.frontal_size if isinstance(self.frontal_size, int) else 0)


class EncoderConfig(_Settings, frozen=True):
    kind: str = "graph"
    labels: Literal["zhang", "abnormalities", "attributes", "observations"] = "attributes"
    edges: Literal["graph", "none", "random"] = "graph"
    width: Count = 192
    heads: Count = 4
    view_dropout: Rate = 0.15
    """How often training hides one view of two, so that one alone works."""
    abnormality_share: Share = 0.9
    """Beta in equation 5."""
    balance: Share = 0.35
    """The power to which equation 5's weights are raised. At 1, rare labels drown the rest."""
    caution: Amount = 0.25
    """Slows rare abnormalities: the learning rate is scaled by (count / top count) ** caution."""
    conditional: bool = True
    """Whether an attribute is learned only from the studies that have its abnormality."""
    text_share: Share = 0.5
    """How much of each label is what the report's text asserts or suspects."""
    chosen_by: Literal["macro ROC-AUC", "micro PR-AUC"] = "micro PR-AUC"
    """The score on validation that picks an epoch. Rare labels sway the first."""
    dropout: Rate = 0.2
    """Of the visual features' directions."""
    readout: Amount = 3.0
    """The gain of the ridge regression whose scores are added to the logits."""
    detector: Annotated[int, Meta(ge=0)] = 96
    """The width of the detector, which boxes and sides supervise. At 0 there is none."""
    propagation: Amount = 1.0
    """How strongly a rare abnormality's logit follows those of its neighbours in the graph."""
    calibrated_on: tuple[str, ...] = ()
    """The datasets whose frequencies the probabilities follow. By default, those with reports."""
    folds: Annotated[int, Meta(ge=0)] = 3
    """Cross-validation folds of the training studies, which add to a small validation split."""

    def __post_init__(self) -> None:
        _check_heads(self.width, self.heads)
        if self.folds == 1:
            raise ValueError("encoder.folds must be 0, or else 2 or more")


class DecoderConfig(_Settings, frozen=True):
    kind: str = "planned"
    source: Literal["pooled", "image", "image+tags", "abnormalities", "attributes"] = "image"
    """What it attends to. The planned decoder is given its plan instead."""
    gate: Literal["none", "sentence", "token"] = "none"
    loops: Count = 3
    """N in equations 19 and 20, for the token gate."""
    token_inertia: Amount = 0.0
    """The token gate's bias towards keeping the graph. At 0, each update starts by halving it."""
    width: Count = 128
    heads: Count = 4
    layers: Count = 2
    image_layers: Annotated[int, Meta(ge=0)] = 0
    """Transformer layers over the image's positions."""
    memory_slots: Count = 3
    attention_width: Count = 16
    """The inner width of additive attention, which its cost is proportional to."""
    dropout: Rate = 0.1
    min_word_count: Count = 3
    """A word must stand in this many training reports to be learned."""
    max_tokens: Count = 120
    salience: bool = False
    """Whether the nodes or tags that the report is to mention are marked for the decoder."""
    finding_weight: Amount = 1.0
    """The weight, in the loss of a whole report, of the sentences that state a finding."""
    empty_rate: Rate = 0.0
    """How often training hides the study from the decoder, which guidance compares with."""

    def __post_init__(self) -> None:
        _check_heads(self.width, self.heads)
        if self.gate != "none" and self.source != "attributes":
            raise ValueError("the gate needs decoder.source=attributes")
        if self.kind == "meshed" and (self.source != "image" or not self.image_layers):
            raise ValueError("the meshed decoder needs decoder.source=image, and image_layers")

    @property
    def reads_encoder(self) -> bool:
        return self.kind in ("planned", "none") or self.source not in ("pooled", "image")


class Schedule(_Settings, frozen=True):
    """For AdamW."""

    epochs: Count = 10
    batch_size: Count = 32
    """Across all processes."""
    learning_rate: Annotated[float, Meta(gt=0)] = 2e-3
    cosine: bool = True
    """Whether the rate warms up and then decays, or is constant."""
    linear_rate: Amount = 1.0
    """The linear layers' share of the learning rate. On little data, they overfit first."""
    backbone_rate: Amount = 0.02
    """The share of a backbone that is fine-tuned."""
    weight_decay: Amount = 0.1
    patience: Count = 5
    """Training stops after this many epochs with no better score on validation."""


class SearchConfig(_Settings, frozen=True):
    beams: Count = 12
    length_penalty: float = 0.7
    """Candidates are ranked by log-probability over length to this power."""
    guidance: Amount | Literal["auto"] = 0.0
    """Gamma, for the papers' decoders. `auto` chooses it by clinical scores on validation."""
    no_repeats: Annotated[int, Meta(ge=0)] = 0
    """No run of this many tokens is written twice in a report. 0 allows any repeat."""
    min_tokens: Annotated[int, Meta(ge=0)] | Literal["auto"] = 0
    """Of the Findings. `auto` is the median of the training reports."""
    batch_size: Count = 64


class Config(_Settings, frozen=True):
    seed: Annotated[int, Meta(ge=0)] = 0
    cohort: Literal["all", "paper"] = "all"
    """`paper` keeps the studies with both views, both sections and labels."""
    max_steps: Count | None = None
    """For each phase."""
    backbone: BackboneConfig = BackboneConfig()
    encoder: EncoderConfig = EncoderConfig()
    decoder: DecoderConfig = DecoderConfig()
    encoder_schedule: Schedule = Schedule(epochs=8, linear_rate=0.05)
    decoder_schedule: Schedule = Schedule(epochs=15, learning_rate=3e-3, patience=15)
    search: SearchConfig = SearchConfig()

    def __post_init__(self) -> None:
        decoder, backbone = self.decoder, self.backbone
        if self.encoder.kind == "linear" and decoder.source in ("abnormalities", "attributes"):
            raise ValueError(f"decoder.source={decoder.source} needs encoder.kind=graph")
        if self.tuning_phase == "decoder" and decoder.reads_encoder:
            raise ValueError("only a decoder that reads the image alone can tune the backbone")
        if backbone.name == "filters" and (backbone.fine_tune != "none" or backbone.weights):
            raise ValueError("the backbone `filters` has no weights to load or tune")

    @property
    def tuning_phase(self) -> str | None:
        """The phase in which the backbone is fine-tuned, if any."""
        return None if self.backbone.fine_tune == "none" else self.backbone.tuned_with
