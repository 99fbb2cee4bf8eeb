import json
import re
import shutil

import pytest
import torch
from huggingface_hub import constants

from cohesa import CohesaError
from cohesa.systems.model import SHIPPED, ModelConfig, TranslationModel, load_model, read_config

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def repository(checkpoint, tmp_path, monkeypatch):
    """The Hugging Face cache of `test/tiny`: main points to OLD, and NEW holds another architecture."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    directory = tmp_path / "models--test--tiny"
    for revision, family in (OLD, "t5"), (NEW, "marian"):
        shutil.copytree(checkpoint(family), directory / "snapshots" / revision)
    (directory / "refs").mkdir()
    (directory / "refs" / "main").write_text(OLD)
    return directory


def test_an_adapter_keeps_its_base_revision_after_main_moves(repository, tmp_path):
    model = TranslationModel(ModelConfig(base="test/tiny", rank=2))
    model.save(tmp_path)
    assert json.loads((tmp_path / "cohesa.json").read_text())["revision"] == OLD

    (repository / "refs" / "main").write_text(NEW)
    assert load_model("test/tiny").transformer.architecture.family == "marian"
    torch.testing.assert_close(load_model(str(tmp_path)).state_dict(), model.freeze().state_dict())


def test_a_missing_revision_is_named(repository):
    with pytest.raises(CohesaError, match=f"Cannot fetch the model test/tiny at revision {'c' * 40}"):
        TranslationModel(ModelConfig(base="test/tiny", revision="c" * 40))


def test_a_local_base_has_no_revision(checkpoint, tmp_path):
    TranslationModel(ModelConfig(base=str(checkpoint("t5")), rank=2)).save(tmp_path)
    assert "revision" not in json.loads((tmp_path / "cohesa.json").read_text())
    assert load_model(str(tmp_path)).config.revision is None


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_adapters_pin_a_commit_hash(name):
    assert re.fullmatch("[0-9a-f]{40}", read_config(name).revision)
