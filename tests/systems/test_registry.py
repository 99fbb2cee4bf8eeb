import json
import sys

import pytest
import toy

from cohesa import CohesaError, Translator
from cohesa.cli import main
from cohesa.systems import registry

IMPORT_PATH = "external_system:ExternalConcat"
SOURCE = "from cohesa.systems.concat import Concat\nclass ExternalConcat(Concat): ...\n"


def unload_external_system():
    sys.modules.pop("external_system", None)
    registry._imported_systems.clear()
    registry._read_entry_points.cache_clear()


@pytest.fixture
def model_directory(tmp_path, monkeypatch):
    (tmp_path / "external_system.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    recipe = toy.write_recipe(
        tmp_path / "recipe.toml", toy.build_recipe_fields(tmp_path, system=IMPORT_PATH, steps=1)
    )
    assert main(["train", recipe, "--out", str(tmp_path / "model")]) == 0
    unload_external_system()
    yield tmp_path / "model"
    unload_external_system()


def compute_score(model_directory):
    return Translator("es", "de", model_directory, precision="float32").score([(["vi sa"], ["ich sehe"])])[0]


def test_a_model_directory_imports_only_what_the_user_allows(model_directory, monkeypatch):
    with pytest.raises(CohesaError, match="COHESA_SYSTEMS"):
        compute_score(model_directory)
    assert "external_system" not in sys.modules
    monkeypatch.setenv("COHESA_SYSTEMS", f"other:System,{IMPORT_PATH}")
    assert compute_score(model_directory) < 0


def test_an_entry_point_serves_its_name_and_its_import_path(model_directory):
    (metadata := model_directory.parent / "external-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: external\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[cohesa.systems]\nexternal = {IMPORT_PATH}\n")
    expected, config = compute_score(model_directory), model_directory / "cohesa.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"system": "external"}))
    assert compute_score(model_directory) == expected


@pytest.mark.parametrize(
    ("path", "cause"), [("no_module:X", "Cannot import"), ("json:loads", "not a subclass")]
)
def test_invalid_import_path_is_rejected(path, cause):
    with pytest.raises(CohesaError, match=cause):
        registry.import_system(path)
