import pytest

from atag.extract.extractor import Extractor
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.radlex import read_radlex


@pytest.fixture(scope="session")
def extractor():
    return Extractor()


@pytest.fixture(scope="session")
def radlex(real_data):
    return read_radlex(real_data / "radlex/radlex-composite.owl.gz")


@pytest.fixture(scope="session")
def widened(radlex):
    return Extractor(Lexicon.builtin().widened(radlex))
