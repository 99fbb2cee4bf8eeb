import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from cohesa import CohesaError, Translator
from cohesa.cli import main
from cohesa.training import checkpointing
from cohesa.training.loop import select_snapshot_steps, should_stop_early, train
from cohesa.training.model_init import initialize_model
from cohesa.training.recipe import Recipe, read_recipe
from cohesa.training.sampler import InfiniteSampler, permute_indices
from cohesa.training.trainer import compute_learning_rate

CPU = torch.device("cpu")
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
RECIPES = Path(__file__).parents[2] / "recipes"


def load_weights(directory):
    return load_file(directory / "weights.safetensors")


def trained(directory, name, **overrides):
    train(
        Recipe(**toy.build_recipe_fields(directory, **{"system": "concat", "steps": 4} | overrides)),
        directory / name,
        CPU,
    )
    return load_weights(directory / name)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    overrides = {"dropout": 0.1, "mixing_samples": True, "save_every": 1, "validate_every": 10, "average": 2}
    fields = toy.build_recipe_fields(
        tmp_path, system="codonmt", steps=60, sentence_stage={"steps": 15}, **overrides
    )
    command = [
        sys.executable,
        "-m",
        "cohesa",
        "train",
        toy.write_recipe(tmp_path / "r.toml", fields),
        "--out",
    ]
    environment, killed = os.environ | ONE_THREAD, tmp_path / "killed"
    whole = subprocess.Popen([*command, tmp_path / "whole"], env=environment)
    for moment in "sentence-stage/checkpoint.safetensors", "snapshots/20.safetensors":
        run = subprocess.Popen([*command, killed], env=environment)
        while not (killed / moment).exists():
            assert run.poll() is None
            time.sleep(0.005)
        time.sleep(random.Random(moment).uniform(0, 0.05))
        run.kill()
        assert run.wait() == -9
    assert subprocess.run([*command, killed], env=environment).returncode == whole.wait() == 0
    torch.testing.assert_close(load_weights(killed), load_weights(tmp_path / "whole"), atol=0, rtol=0)


def test_a_run_stopped_at_any_write_resumes_to_the_same_weights(tmp_path, monkeypatch):
    settings = {"steps": 3, "save_every": 1, "validate_every": 1, "average": 2, "dropout": 0.1}
    expected, replace, left = trained(tmp_path, "whole", **settings), Path.replace, [0]

    def failing(self, target):
        left[0] -= 1
        if left[0] == 0:
            raise KeyboardInterrupt
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", failing)
    for writes in range(1, 18):  # the recipe, four files of the vocabulary, and four for each step
        left[0] = writes
        with pytest.raises(KeyboardInterrupt):
            trained(tmp_path, str(writes), **settings)
        torch.testing.assert_close(trained(tmp_path, str(writes), **settings), expected, atol=0, rtol=0)


@pytest.mark.parametrize("batching", [{}, {"pack_length": 32}], ids=["samples", "packed"])
def test_two_ranks_and_accumulation_match_one_rank(tmp_path, batching):
    fields = toy.build_recipe_fields(tmp_path, system="codonmt", steps=5, learning_rate=5e-4, **batching)
    recipe = toy.write_recipe(tmp_path / "r.toml", fields | {"accumulate": 2})
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run(
        [
            *launcher,
            "--nproc-per-node=2",
            "-m",
            "cohesa",
            "train",
            recipe,
            "--device",
            "cpu",
            "--out",
            tmp_path / "two",
        ],
        check=True,
    )
    train(Recipe(**fields), tmp_path / "one", CPU)
    torch.testing.assert_close(
        load_weights(tmp_path / "two"), load_weights(tmp_path / "one"), atol=1e-5, rtol=0
    )


def test_a_model_directory_is_never_overwritten(tmp_path):
    trained(tmp_path, "model")
    before = {path: path.read_bytes() for path in (tmp_path / "model").glob("*.*")}
    trained(tmp_path, "model")
    with pytest.raises(CohesaError, match=r"other settings \(steps\)"):
        trained(tmp_path, "model", steps=5)
    toy.write_corpus(tmp_path / "toy.tsv", 500, seed=9)
    with pytest.raises(CohesaError, match="data that has changed"):
        trained(tmp_path, "model")
    assert {path: path.read_bytes() for path in before} == before
    (tmp_path / "model" / checkpointing.RECIPE_FILE).unlink()
    with pytest.raises(CohesaError, match="not empty"):
        trained(tmp_path, "model")


def test_averaging_gives_the_mean_of_the_last_validations(tmp_path):
    settings = {"schedule": "inverse-sqrt", "warm_up": 2, "validate_every": 2}
    second, fourth = (trained(tmp_path, str(steps), steps=steps, **settings) for steps in (2, 4))
    averaged = trained(tmp_path, "mean", steps=4, average=2, **settings)
    torch.testing.assert_close(averaged, {name: (second[name] + fourth[name]) / 2 for name in second})


def test_early_stopping_keeps_the_best(tmp_path):
    recipe = Recipe(**toy.build_recipe_fields(tmp_path, dev=["unread"], patience=2))
    history = {10: {"bleu": 5.0}, 20: {"bleu": 7.0}, 30: {"bleu": 7.0}}
    assert not should_stop_early(recipe, history)
    assert should_stop_early(recipe, history | {40: {"bleu": 6.0}}) and select_snapshot_steps(
        recipe, history
    ) == [20]


def test_validation_is_logged_drawn_and_stops_a_run(tmp_path, caplog):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    dev = toy.write_corpus(tmp_path / "dev.tsv", 2, seed=5)
    with caplog.at_level("INFO", "cohesa"):
        trained(tmp_path, "model", steps=50, learning_rate=1e-12, dev=[dev], validate_every=2, patience=2)
    curves = EventAccumulator(str(tmp_path / "model" / "curves")).Reload()
    assert [event.step for event in curves.Scalars("dev/bleu")] == [2, 4, 6]
    assert len(curves.Scalars("train/loss")) == 6 and "weights of step 2." in caplog.text


def test_the_second_stage_starts_from_the_first(tmp_path):
    second = trained(tmp_path, "model", learning_rate=1e-12, sentence_stage={"learning_rate": 1e-2})
    first = load_weights(tmp_path / "model" / "sentence-stage")
    torch.testing.assert_close({name: second[name] for name in first}, first)
    end = Translator("es", "de", tmp_path / "model")._backend.model.vocabulary.end
    torch.testing.assert_close(
        second["transformer.encoder.added_embedding"][0], first["transformer.encoder.embedding"][end]
    )


def test_mixed_precision_is_close_to_float32(tmp_path):
    mixed, exact = (
        trained(tmp_path, str(on), system="codonmt", mixed_precision=on, steps=2) for on in (True, False)
    )
    differences = torch.cat([(mixed[name] - exact[name]).flatten() for name in exact]).abs()
    assert 0 < differences.mean() < 3e-4  # a tenth of one step


def test_weights_and_boost_set_the_ratio_of_an_epoch(tmp_path):
    fields = toy.build_recipe_fields(tmp_path, system="concat", context_words=["ta"], context_boost=3)
    french = {"path": toy.write_corpus(tmp_path / "more.tsv", 10), "to": "fr", "weight": 2}
    recipe = Recipe(**fields | {"train": [*fields["train"], french]})
    model = initialize_model(recipe, tmp_path)
    sampler, marker = InfiniteSampler(recipe, model), model.vocabulary.source.ids[">>fr<<"]
    windows = [sampler[position].example.window for position in range(sampler.epoch_size)]
    counts = Counter((window.source[0] == marker, len(window.context)) for window in windows)
    assert counts == {
        (False, 0): 500,
        (False, 1): 1500,
        (False, 2): 500,
        (True, 0): 20,
        (True, 1): 60,
        (True, 2): 20,
    }


@given(st.integers(1, 300), st.text("ab", max_size=3))
def test_shuffling_is_a_permutation(size, key):
    assert sorted(permute_indices(np.arange(size), size, key)) == list(range(size))


def test_the_sample_order_is_that_of_format_1():
    assert permute_indices(np.arange(6), 1000, "0 0").tolist() == [501, 122, 42, 319, 897, 855]


def test_the_papers_schedule(tmp_path):
    recipe = Recipe(
        **toy.build_recipe_fields(tmp_path, schedule="inverse-sqrt", warm_up=4000, learning_rate=5e-4)
    )
    assert [compute_learning_rate(recipe, step) for step in (1000, 4000, 16000)] == pytest.approx(
        [1.25e-4, 5e-4, 2.5e-4]
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('to = "de"\ntrain = ["a.tsv"]\nstepz = 3', "r.toml, line 3: stepz: there is no such field"),
        ('to = "de"\n\n[[train]]\npath = "a.tsv"\nwieght = 2', "r.toml, line 5: wieght"),
        ('to = "de"\ntrain = ["a.tsv"]\nmask_ratio = 2', "r.toml, line 3: mask_ratio"),
        ('train = ["a.tsv"]', "'to' is not given"),
        ("steps = ", "not valid TOML"),
        ('system = "han"', "Unknown system"),
        ('to = "de"\ntrain = ["missing.tsv"]', "missing.tsv"),
        ('to = "de"\ntrain = ["a.tsv"]', "a.tsv, line 2"),
        ('to = "de"\ntrain = ["a.tsv"]\noptions = { colour = 1 }', "colour"),
    ],
)
def test_errors_are_raised_before_training(tmp_path, capsys, text, cause):
    (tmp_path / "r.toml").write_text(text)
    (tmp_path / "a.tsv").write_text("1\tOne.\tEins.\n1\tno target\n")
    assert main(["train", str(tmp_path / "r.toml"), "--out", str(tmp_path / "out")]) == 1
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1


def test_skipped_pairs_are_reported_also_from_the_cache(tmp_path, caplog):
    (tmp_path / "toy.tsv").write_text("1\tvi sa\tich sehe\n1\tvi\t\n1\t" + "vi sa " * 400 + "\tich\n")
    for name in "first", "second":
        trained(tmp_path, name, steps=1)
    assert (
        caplog.text.count("1 pairs for an empty side")
        == caplog.text.count("1 pairs for over 512 tokens")
        == 2
    )


@pytest.mark.parametrize(
    "path",
    [
        path
        for path in sorted(RECIPES.glob("*/*.toml"))
        if {"han", "reproduce", "common.toml"}.isdisjoint(path.parts[-2:])
    ],
    ids=lambda path: path.stem,
)
def test_every_recipe_runs(path, tmp_path):
    """On the toy corpus, and cut down to one small step. HAN's recipes have a test of their own."""
    quick = {
        "steps": 1,
        "batch_tokens": 16,
        "accumulate": 1,
        "dev": [],
        "patience": None,
        "shape": toy.SHAPE,
        "links": [],
    }
    quick |= {"train": [toy.write_corpus(tmp_path / "toy.tsv", 5)], "to": "de", "context_words": ["ta"]}
    quick |= {"base": "google-t5/t5-small"}
    staged = read_recipe(path, {}).sentence_stage
    train(read_recipe(path, quick | ({"sentence_stage": quick} if staged else {})), tmp_path / "model", CPU)
    assert Translator(model=tmp_path / "model").score([(["vi sa", "ta je"], ["ich sehe", "er ist"])])[0] < 0


@pytest.mark.parametrize("tuning", ["adapter", "full"])
def test_train_then_translate_on_a_pretrained_base(tmp_path, checkpoint, capsys, tuning):
    corpus, text = toy.write_corpus(tmp_path / "toy.tsv", 5), tmp_path / "text.txt"
    text.write_text("One.\nTwo.\n")
    flags = (
        f"--system concat --tuning {tuning} --base {checkpoint('nllb')} --to de --steps 2 --train {corpus}"
    )
    assert main(["train", *flags.split(), "--out", str(tmp_path / "m")]) == 0
    assert (
        main(["translate", str(text), "--lines", "--plain", "--to", "de", "--model", str(tmp_path / "m")])
        == 0
    )
    assert len(capsys.readouterr().out.split("\n")) == 3
    assert ("transformer.encoder.embedding" in load_weights(tmp_path / "m")) == (tuning == "full")
