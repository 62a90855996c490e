"""What the fork server imports, so that each command starts in milliseconds."""

import gc
from importlib import import_module

from atag.kg.ontology.lexicon import Lexicon

for name in (
    "alembic.command",
    "atag.cli.programs",
    "atag.etl.build",
    "atag.etl.cohort",
    "atag.etl.comparison",
    "atag.etl.decision_file",
    "atag.etl.exports",
    "atag.etl.labelling",
    "atag.etl.removal",
    "atag.etl.serving",
    "atag.etl.snapshots",
    "atag.etl.viewing",
    "atag.kg.store.bolt",
    "atag.kg.store.embedded",
    "atag.model.generate",
    "atag.model.presets",
    "atag.model.training.train",
    "openpyxl",
    "pytest",  # each child imports the main script
    "rich.progress",
    "sqlalchemy.dialects.sqlite",
    "tensorboardX",
    "torch._dynamo",  # which an optimizer imports
):
    import_module(name)
Lexicon.builtin()
gc.freeze()
