import random
import zipfile
from pathlib import Path

import nltk
import pytest

from cohesa.cohesion import wordnet as module
from cohesa.cohesion.links import Linker
from cohesa.errors import CohesaError


def test_relations_match_nltk(wordnet):
    reader = wordnet._reader

    def get_hypernyms(word):
        return {parent for synset in reader.synsets(word) for parent in synset.hypernyms()}

    seen = set()
    for word in [*random.Random(0).sample(sorted(wordnet.lemmas), 300), "geese", "ran", "better"]:
        synsets = set(reader.synsets(word))
        related = synsets | get_hypernyms(word) | {child for synset in synsets for child in synset.hyponyms()}
        for other in ["dog", *sorted(name for synset in related for name in synset.lemma_names())[:20]]:
            other_synsets = set(reader.synsets(other))
            overlaps = {
                "synonym": synsets & other_synsets,
                "hypernym": get_hypernyms(word) & other_synsets,
                "hyponym": synsets & get_hypernyms(other),
            }
            expected = next((kind for kind, overlap in overlaps.items() if overlap), None)
            assert wordnet.relation(word, other) == expected, (word, other)
            seen.add(expected)
    assert len(seen) == 4


@pytest.fixture
def no_wordnet(monkeypatch, tmp_path):
    monkeypatch.delenv("WNSEARCHDIR", raising=False)
    monkeypatch.setattr(module, "SYSTEM_DIRECTORIES", ())
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])


def test_missing_wordnet_error_has_install_hint(no_wordnet, tmp_path):
    with pytest.raises(CohesaError, match=r"missing.*nltk.downloader wordnet"):
        Linker()
    with pytest.raises(CohesaError, match="no WordNet in"):
        Linker(wordnet=tmp_path)
    (tmp_path / "data.noun").touch()
    with pytest.raises(CohesaError, match="Cannot read WordNet"):
        Linker(wordnet=tmp_path)


def test_coreference_and_other_languages_need_no_wordnet(no_wordnet):
    assert Linker(lexical=False).links(["Amy left.", "She ran."])[1]
    assert Linker("de").kinds == ("repetition",)


def test_loads_nltk_zip(no_wordnet, tmp_path):
    system_directory = Path("/usr/share/wordnet")
    if not system_directory.is_dir():
        pytest.skip("needs Debian's wordnet-base")
    (tmp_path / "corpora").mkdir()
    with zipfile.ZipFile(tmp_path / "corpora" / "wordnet.zip", "w") as archive:
        for file in system_directory.glob("*.*"):
            if file.name != "index.sense":
                archive.write(file, f"wordnet/{file.name}")
    assert module.load_wordnet().relation("taxi", "cars") == "hypernym"
