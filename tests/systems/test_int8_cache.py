"""The on-disk cache of int8 models."""

import logging
import shutil
import subprocess
import sys

import pytest
import tiny
import torch
from safetensors.torch import load_file, save_file

from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.native.teacher_forcing import TeacherForcedPass
from cohesa.model.kernels import dot
from cohesa.systems.loader import CPU, load_for_inference
from cohesa.systems.model import ModelConfig, TranslationModel

pytestmark = pytest.mark.skipif(not dot.SUPPORTED, reason="int8 needs AVX2")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COHESA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def load_and_run(caplog, cache):
    def compute_logits_and_cache_miss(directory):
        caplog.clear()
        with caplog.at_level(logging.INFO, "cohesa"), torch.inference_mode():
            model, _ = load_for_inference(str(directory), CPU, None, None)
            input_builder = InputBuilder(model, "en", "de")
            example = input_builder.build_example(
                "It is old.", "Sie ist alt.", [input_builder.encode_pair("A lamp.", "Eine Lampe.")]
            )
            return TeacherForcedPass(model, [example]).compute_logits().tolist(), "Preparing" in caplog.text

    return compute_logits_and_cache_miss


@pytest.mark.parametrize(
    ("family", "system"), [("t5", "han-joint"), ("marian", "concat"), ("t5", "agreement")]
)
def test_cached_model_gives_identical_logits(checkpoint, tmp_path, load_and_run, family, system):
    fields = {"system": system, "rank": 2, "context": 1, "added_tokens": system == "concat"}
    model = TranslationModel(ModelConfig(base=str(checkpoint(family)), choices=["sie", "es"], **fields))
    for parameter in model.get_saved_parameters().values():
        torch.nn.init.normal_(parameter, std=0.1)
    model.save(tmp_path)
    logits, cache_missed = load_and_run(tmp_path)
    assert cache_missed and load_and_run(tmp_path) == (logits, False)


def test_changed_weights_or_a_corrupt_file_invalidate_the_cache(checkpoint, tmp_path, cache, load_and_run):
    directory = shutil.copytree(checkpoint("t5"), tmp_path / "model")
    before, _ = load_and_run(directory)
    weights = load_file(directory / "model.safetensors")
    save_file({name: tensor * 1.5 for name, tensor in weights.items()}, directory / "model.safetensors")
    after, cache_missed = load_and_run(directory)
    assert cache_missed and after != before
    (cache_file,) = (cache / "models").iterdir()
    cache_file.write_bytes(cache_file.read_bytes()[:1000])
    assert load_and_run(directory) == (after, True)


def test_unwritable_cache_is_ignored(checkpoint, cache, load_and_run):
    cache.write_text("not a directory")
    assert load_and_run(checkpoint("t5")) == load_and_run(checkpoint("t5"))


def test_concurrent_processes_share_one_cache_file(checkpoint, cache):
    command = [sys.executable, "-m", "cohesa", "translate", "-", "--to", "de", "--plain", "--threads", "1"]
    command += ["--model", checkpoint("t5")]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (process.communicate(tiny.SENTENCES[0].encode())[0] for process in processes)
    assert first and first == second and [process.returncode for process in processes] == [0, 0]
    assert len(list((cache / "models").iterdir())) == 1
