import pytest

from cohesa.cohesion.links import Linker
from cohesa.cohesion.wordnet import load_wordnet
from cohesa.errors import CohesaError


@pytest.fixture(scope="session")
def wordnet():
    try:
        return load_wordnet()
    except CohesaError:
        pytest.skip("needs WordNet")


@pytest.fixture(scope="session")
def linker(wordnet):
    return Linker()


@pytest.fixture(scope="session")
def get_links():
    """Return a function that lists the links of a document's last sentence as (word, earlier, kind)."""

    def get_last_links(linker, *sentences, reach=3):
        return [
            (*(sentences[word.sentence][word.start : word.end] for word in link[:2]), link.kind)
            for link in linker.links(sentences, reach)[-1]
        ]

    return get_last_links
