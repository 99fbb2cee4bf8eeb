"""Format 1 model directories and interrupted runs, written by commit e4ecfa0."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import toy
from safetensors.torch import load_file, save_file

from cohesa import CohesaError, Translator
from cohesa.cli import main

RUN = Path(__file__).with_name("format1-run")
MODELS = "sentence concat codonmt carried han-encoder han-decoder han-joint cache doct cadec mht adapter"


def compute_scores(model_directory, pairs, source="en"):
    return Translator(source, "de", model_directory, device="cpu", precision="float32").score(pairs)


@pytest.mark.parametrize("name", MODELS.split())
def test_model_directory_gives_its_recorded_scores(shared, name):
    expected = json.loads((shared / "format1" / "expected.json").read_text("utf-8"))
    assert list(expected["scores"]) == MODELS.split()
    actual = compute_scores(shared / "format1" / name, expected["pairs"])
    assert actual == pytest.approx(expected["scores"][name], abs=1e-3)


@pytest.mark.parametrize("kind", ["unknown", "missing"])
def test_wrong_tensor_names_are_an_error(shared, tmp_path, kind):
    directory = shutil.copytree(
        shared / "format1" / "concat", tmp_path / "model", copy_function=shutil.copyfile
    )
    tensors = load_file(directory / "weights.safetensors")
    if kind == "unknown":
        tensors["system.extra"] = torch.zeros(1)
    else:
        del tensors["transformer.decoder.added"]
    save_file(tensors, directory / "weights.safetensors")
    with pytest.raises(CohesaError, match=f"1 {kind} tensors"):
        compute_scores(directory, [])


@pytest.mark.parametrize("system", ["concat", "codonmt"])
def test_an_interrupted_run_resumes(tmp_path, system):
    """Stopped after step 2 of 4. `expected.json` has the scores that e4ecfa0 reached without stopping."""
    directory, corpus = (
        shutil.copytree(RUN / system, tmp_path / "run"),
        toy.write_corpus(tmp_path / "toy.tsv", 20),
    )
    stored_recipe = directory / "cohesa-recipe.json"
    stored_recipe.write_text(stored_recipe.read_text().replace("/tmp/toy.tsv", corpus))
    expected = json.loads((RUN / "expected.json").read_text())
    recipe = toy.write_recipe(
        tmp_path / "recipe.toml", expected["fields"] | {"system": system, "train": [corpus]}
    )
    assert main(["train", recipe, "--out", str(directory), "--device", "cpu"]) == 0
    assert compute_scores(directory, expected["pairs"], "es") == pytest.approx(
        expected["scores"][system], abs=1e-3
    )
