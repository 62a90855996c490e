"""Where a dataset is read from, and how."""

from msgspec import Struct


class Source(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Paths are absolute, and "" means not given."""

    path: str
    layout: str
    add: bool = False
    """Whether its studies join the dataset's or replace them."""
    images: str = ""
    split_file: str = ""
    id_column: str = ""
    text_column: str = ""
    patient_column: str = ""
