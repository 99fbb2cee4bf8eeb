from types import SimpleNamespace

import pytest

from cohesa import CohesaError
from cohesa.server import TranslatorRegistry


def test_load_uses_model_pairs_unless_languages_are_specified(monkeypatch, checkpoint):
    monkeypatch.setattr(
        "cohesa.server.languages.Translator",
        lambda source, target, model, **_: SimpleNamespace(source=source, target=target),
    )
    assert list(TranslatorRegistry.load(None).pairs) == [("en", "de"), ("en", "fr")]
    assert list(TranslatorRegistry.load(None, targets=["FR"]).pairs) == [("en", "fr")]
    assert list(TranslatorRegistry.load("many", ["en", "de"], ["de", "en"]).pairs) == [
        ("en", "de"),
        ("de", "en"),
    ]
    assert ("en", "ro") in TranslatorRegistry.load(str(checkpoint("t5"))).pairs


def test_auto_detects_among_served_sources():
    pairs = ("en", "fr"), ("de", "fr"), ("de", "en")
    translators = TranslatorRegistry(
        SimpleNamespace(source=source, target=target) for source, target in pairs
    )
    assert translators.select("auto", "fr", "Ich habe eine Lampe gekauft.").source == "de"
    assert translators.select(None, "fr", "I bought a lamp.").source == "en"
    assert translators.select(None, "EN-GB").source == "de"
    with pytest.raises(CohesaError, match="could be en or de"):
        translators.select(None, "fr")
