"""Attributed abnormality graphs from radiology reports, and models that write from them.

>>> import atag
>>> atag.label("Small left pleural effusion. No pneumothorax.")["Pleural Effusion"].item()
1

Each name is imported when it is first used, so labelling text never loads torch.
"""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from atag.api import cohort, findings, label, load_graph
    from atag.errors import AtagError
    from atag.etl.build import build
    from atag.evaluation import compare, evaluate, score
    from atag.model.generate import ReportWriter
    from atag.study_dataset import StudyDataset
    from atag.training import calibrate, train
    from atag.workspace import Workspace
    from atag.writing import check_reports, plan_reports, write

__version__ = "0.2.0"
__all__ = [
    "AtagError",
    "ReportWriter",
    "StudyDataset",
    "Workspace",
    "build",
    "calibrate",
    "check_reports",
    "cohort",
    "compare",
    "evaluate",
    "findings",
    "label",
    "load_graph",
    "plan_reports",
    "score",
    "train",
    "write",
]

_MODULES = {
    **dict.fromkeys(("cohort", "findings", "label", "load_graph"), "atag.api"),
    **dict.fromkeys(("compare", "evaluate", "score"), "atag.evaluation"),
    **dict.fromkeys(("check_reports", "plan_reports", "write"), "atag.writing"),
    "AtagError": "atag.errors",
    "ReportWriter": "atag.model.generate",
    "StudyDataset": "atag.study_dataset",
    "Workspace": "atag.workspace",
    "build": "atag.etl.build",
    **dict.fromkeys(("calibrate", "train"), "atag.training"),
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'atag' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
