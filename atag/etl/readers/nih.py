"""NIH ChestX-ray14 as downloaded: labels mined from reports, boxes, and the two lists."""

from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

from msgspec.structs import replace

from atag.console import logger
from atag.errors import AtagError
from atag.etl.readers.boxes import Boxes
from atag.etl.readers.images import without_suffix
from atag.etl.readers.labelled_studies import labelled_studies
from atag.etl.readers.labels import labelled_rows
from atag.etl.readers.source import Source
from atag.etl.readers.study import Omission, StudyOrOmission
from atag.io.tables import read_cells
from atag.kg.ontology.lexicon import Lexicon
from atag.types import Split

LABELS = (
    *("Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Effusion", "Emphysema"),
    *("Fibrosis", "Hernia", "Infiltration", "Mass", "Nodule", "Pleural_Thickening"),
    *("Pneumonia", "Pneumothorax"),
)
_DRAWN_AT = (1024, 1024)  # the size of the download's images, whatever that of the user's copies
_TABLE = r"\.(csv(\.gz|\.zip)?|xlsx|parquet)"


def read_nih(source: Source, lexicon: Lexicon) -> Iterator[StudyOrOmission]:
    table: Path | None = Path(source.path)
    if table and table.is_dir():
        names = ("Data_Entry_2017_v2020", "Data_Entry_2017.*", "sample_labels")
        table = next(filter(None, (source.find(name + _TABLE) for name in names)), None)
    if table is None:
        raise AtagError(f"{source.path} has no Data_Entry_2017_v2020.csv. Give it as --source.")
    drawn = source.boxes or source.find(f"BBox_List_2017{_TABLE}", with_images=True)
    boxes = Boxes([drawn] if drawn else [], lexicon)
    tested, others = (_listed(source, name) for name in ("test_list", "train_val_list"))
    if not tested and not others:
        logger.info("Found no test_list.txt, so the split is not the official one.")

    def split(study_id: str, patient: str) -> Split | None:
        if study_id in tested or (not tested and others and study_id not in others):
            return "test"
        if tested or others:  # NIH has no validation list: one patient in eight makes 7:1
            return "train" if crc32(patient.encode()) % 8 else "validation"
        return None

    rows = labelled_rows([table], source, lexicon, LABELS)
    lacks_images = False
    for study in labelled_studies(rows, boxes, source, _DRAWN_AT):
        if isinstance(study, Omission):
            lacks_images = True
            yield replace(study, failed=False)  # many users fetch only some of the 12 archives
        elif tested and others and study.id not in tested and study.id not in others:
            yield Omission(study.id, "not in the official split")
        else:
            yield replace(study, split=split(study.id, study.patient))
    if lacks_images and (packed := source.find(r"images_\d+\.(tar\.gz|zip)", with_images=True)):
        logger.warning(f"Some images are missing. Unpack {packed} and the like, and build again.")


def _listed(source: Source, name: str) -> set[str]:
    path = source.find(rf"{name}(_NIH)?\.txt", with_images=True)
    return (
        {without_suffix(cells[0].strip()) for cells in read_cells(path) if cells} if path else set()
    )
