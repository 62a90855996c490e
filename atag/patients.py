"""Patient ids: when two spellings mean one patient, and digests that stand in for them."""

import hashlib
import re

_NUMBER = re.compile(r"0*([0-9]+)(?:\.0+)?")
_WRAPPED = re.compile(r"""['"= ]*+([^^"\d]*+\d[^^"]*+)(?:"|\^.*)?""")  # by Excel or HL7
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+|(?=.{11})\d+(?:[ -]\d+)+")  # as an NHS number is
_WIDEST_NUMBER = 20


def unidentified(study_id: str) -> str:
    """The patient of a row whose patient cell is empty."""
    return f"unknown:{study_id}"


def patient_key(patient: str) -> str:
    """The id without what a spreadsheet or a typist changes.

    >>> patient_key("0042"), patient_key("42.0"), patient_key(" ab7")
    ('42', '42', 'AB7')
    >>> patient_key('="0042"'), patient_key("0042^^^RPA^MR"), patient_key("943 476 5919")
    ('42', '42', '9434765919')
    """
    key = patient.strip().upper()
    if not key.isalnum():
        key = inner[1] if (inner := _WRAPPED.fullmatch(key)) else key
        key = re.sub(r"\D", "", key) if _GROUPED.fullmatch(key) else key
    return number[1] if (number := _NUMBER.fullmatch(key)) else key


def spellings(patient: str) -> set[str]:
    """The id, its key, and for a number each way to pad it with zeros."""
    key = patient_key(patient)
    padded = map(key.zfill, range(len(key), _WIDEST_NUMBER + 1)) if key.isdigit() else ()
    return {patient, key, *padded}


def patient_digest(dataset: str, patient: str) -> str:
    return hashlib.sha256(f"{dataset}\n{patient}".encode()).hexdigest()


def short_digest(dataset: str, patient: str) -> str:
    """For the lists of patients in notes. It is the same for each spelling of the id."""
    return patient_digest(dataset, patient_key(patient))[:16]
