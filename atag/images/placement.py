"""Where the pixels that a model reads lie in the image as it was given."""

from typing import NamedTuple

from PIL import Image

Point = tuple[float, float]
"""Fractions of the width and the height, from the top left."""


class Placement(NamedTuple):
    """A crop, then quarter turns anticlockwise, then a mirroring of left and right."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0
    turns: int = 0
    mirrored: bool = False

    @property
    def cropped(self) -> bool:
        return self[:4] != (0, 0, 1, 1)

    def apply(self, image: Image.Image) -> Image.Image:
        """Crop, turn and mirror the image as it was given, at any resolution."""
        if self.cropped:
            width, height = image.size
            image = image.crop(
                (self.left * width, self.top * height, self.right * width, self.bottom * height)
            )
        if self.turns:
            image = image.rotate(90 * self.turns, expand=True)
        return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self.mirrored else image

    def from_given(self, x: float, y: float) -> Point:
        """A point of the given image, in the pixels that are read. It may lie outside them."""
        x, y = (x - self.left) / (self.right - self.left), (y - self.top) / (self.bottom - self.top)
        for _ in range(self.turns):
            x, y = y, 1 - x
        return (1 - x if self.mirrored else x), y

    def to_given(self, x: float, y: float) -> Point:
        """A point of the pixels that are read, in the given image."""
        x = 1 - x if self.mirrored else x
        for _ in range(self.turns):
            x, y = 1 - y, x
        return self.left + x * (self.right - self.left), self.top + y * (self.bottom - self.top)


WHOLE = Placement()
