"""Recipes in several stages, frozen weights and drafts."""

import json
from pathlib import Path

import pytest
import torch
import toy
from safetensors.torch import load_file

from cohesa import CohesaError, Translator
from cohesa.backends.native.teacher_forcing import TeacherForcedPass
from cohesa.model.kernels import dot
from cohesa.model.linear import FusedLinear
from cohesa.model.quantization import quantize_frozen
from cohesa.training import checkpointing
from cohesa.training.distributed import DistributedContext
from cohesa.training.drafting import Drafter
from cohesa.training.loop import Stage, train
from cohesa.training.model_init import initialize_model
from cohesa.training.recipe import Recipe, read_recipe
from cohesa.training.sampler import InfiniteSampler

CPU = torch.device("cpu")
HAN_RECIPES = sorted((Path(__file__).parents[2] / "recipes" / "han").glob("*.toml"))


def load_weights(directory):
    return load_file(directory / "weights.safetensors")


def initialize_toy_model(directory, **overrides):
    recipe = Recipe(**toy.build_recipe_fields(directory, **overrides))
    return recipe, initialize_model(recipe, directory)


@pytest.mark.parametrize("path", HAN_RECIPES, ids=lambda path: path.stem)
def test_hans_recipes_run_their_three_stages(path, tmp_path):
    corpus = [toy.write_corpus(tmp_path / "toy.tsv", 20)]
    shape = read_recipe(path, {}).shape.model_dump() | toy.SHAPE
    small = {
        "train": corpus,
        "dev": corpus,
        "dev_sentences": 3,
        "shape": shape,
        "steps": 2,
        "batch_tokens": 100,
    }
    train(read_recipe(path, small), tmp_path / "run", CPU)
    encoder, joint = load_weights(tmp_path / "run" / "stage-1"), load_weights(tmp_path / "run")
    assert {name.split(".")[1] for name in joint.keys() - encoder.keys()} == {"decoder"}
    for name in encoder:  # Two steps of warm-up hardly move them.
        torch.testing.assert_close(joint[name], encoder[name], atol=1e-5, rtol=0)
    assert "▁bakung" in json.loads((tmp_path / "run" / "vocab.json").read_text())
    translator = Translator(read_recipe(path, {}).train[0].source, "en", tmp_path / "run", plain=True)
    assert translator.translate_documents([["vi sa bak .", "ta je blom ."]])[0][1]


def test_hans_learning_rate_is_the_papers():
    from cohesa.training.trainer import compute_learning_rate

    for step in 1, 8000, 100_000:
        expected = 2 * 512**-0.5 * min(step**-0.5, step * 8000**-1.5)
        assert compute_learning_rate(read_recipe(HAN_RECIPES[0], {}), step) == pytest.approx(
            expected, rel=1e-3
        )


def test_epochs_end_a_run(tmp_path):
    train(
        Recipe(**toy.build_recipe_fields(tmp_path, system="sentence", epochs=2, batch_sentences=1000)),
        tmp_path / "run",
        CPU,
    )
    with checkpointing.safe_open(tmp_path / "run" / checkpointing.CHECKPOINT_FILE, "pt") as file:
        assert json.loads(file.metadata()["progress"])["step"] == 3  # of 1,500 sentences, twice


@pytest.mark.parametrize("system", ["cadec", "mht"])
def test_a_stopped_run_with_drafts_resumes_and_keeps_the_base_frozen(system, tmp_path, monkeypatch):
    overrides = {
        "steps": 4,
        "save_every": 1,
        "batch_tokens": 32,
        "sentence_stage": {"steps": 2},
        "dropout": 0.1,
    }
    recipe, save = (
        Recipe(**toy.build_recipe_fields(tmp_path, system=system, **overrides)),
        checkpointing.save_checkpoint,
    )
    train(recipe, tmp_path / "whole", CPU)

    def save_and_stop(directory, model, optimizer, progress):
        save(directory, model, optimizer, progress)
        if progress.step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpointing, "save_checkpoint", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, tmp_path / "stopped", CPU)
    train(recipe, tmp_path / "stopped", CPU)
    whole, base = load_weights(tmp_path / "whole"), load_weights(tmp_path / "whole" / "sentence-stage")
    torch.testing.assert_close(load_weights(tmp_path / "stopped"), whole, atol=0, rtol=0)
    torch.testing.assert_close({name: whole[name] for name in base}, base, atol=0, rtol=0)


def test_drafts_need_a_sentence_model(tmp_path):
    with pytest.raises(CohesaError, match="give a sentence_stage or an init"):
        read_recipe(None, toy.build_recipe_fields(tmp_path, system="cadec"))


def test_noisy_drafts_are_corrupted_references_in_half_of_the_batches(tmp_path):
    recipe, model = initialize_toy_model(tmp_path, system="cadec", sentence_stage={})
    sampler, drafter, match_ratios = InfiniteSampler(recipe, model), Drafter(model, recipe, CPU), []
    for step in range(20):
        drafted = [
            sample.example for sample in drafter([sampler[10 * step + index] for index in range(10)], step)
        ]
        same = [a == b for window, target in drafted for a, b in zip(window.draft.target[1:], target)]
        match_ratios.append(sum(same) / len(same))
    references = [
        share for share in match_ratios if share > 0.4
    ]  # An untrained model's samples match nothing.
    assert 5 <= len(references) <= 15
    assert sum(references) / len(references) == pytest.approx(0.8, abs=0.07)


def test_mht_trains_on_drafts_of_the_context_and_not_on_references(tmp_path):
    recipe, model = initialize_toy_model(tmp_path, system="mht", sentence_stage={})
    sample = InfiniteSampler(recipe, model).corpora[0].get_sample(1)
    (drafted,) = Drafter(model, recipe, CPU)([sample], 1)
    (reference,), (draft,) = sample.example.window.context, drafted.example.window.context
    assert draft.source == reference.source
    assert draft.target_words and draft.target != reference.target


@pytest.mark.parametrize("full", [False, True])
def test_hans_context_has_gradients_only_on_request(tmp_path, full):
    recipe, model = initialize_toy_model(tmp_path, system="han-encoder", options={"full_gradients": full})
    example = InfiniteSampler(recipe, model).corpora[0].get_sample(1).example
    TeacherForcedPass(model, [example]).compute_states().square()[:, 0].sum().backward()
    only_in_context = sorted(
        set(example.window.context[0].source) - {*example.window.source, *example.target}
    )
    assert model.transformer.encoder.embedding.grad[only_in_context].any() == full


def test_calibration_standardises_what_a_new_module_reads(tmp_path, checkpoint):
    fields = {"system": "han-decoder", "base": str(checkpoint("t5")), "to": "de"}
    recipe = Recipe(**fields, train=[toy.write_corpus(tmp_path / "toy.tsv", 40)])
    stage, seen = Stage(recipe, tmp_path, DistributedContext(CPU)), []
    stage.model.system.decoder.word_attn.memory.norm.register_forward_hook(lambda *call: seen.append(call[2]))
    TeacherForcedPass(stage.model, [stage.sampler[index].example for index in range(64)])
    assert seen[0].mean(0).abs().max() < 1e-3
    assert 0.8 < seen[0].std(0).mean() < 1


@pytest.mark.skipif(not dot.SUPPORTED, reason="needs AVX2")
def test_int8_products_give_nearly_the_same_outputs_and_gradients():
    torch.manual_seed(0)
    layer, inputs, gradient = (
        FusedLinear(128, 192, bias=True),
        torch.randn(7, 128, requires_grad=True),
        torch.randn(7, 192),
    )
    for parameter in layer.requires_grad_(False).parameters():
        parameter.normal_()
    quantize_frozen(layer)
    outputs = layer(inputs)
    outputs.backward(gradient)
    for actual, expected in (
        (outputs, inputs @ layer.weight.T + layer.bias),
        (inputs.grad, gradient @ layer.weight),
    ):
        assert 0 < (actual - expected).norm() < 0.02 * expected.norm()


def test_a_recipe_extends_another_with_paths_relative_to_each_file(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "common.toml").write_text('to = "de"\nsteps = 5\nseed = 3\ntrain = ["a.tsv"]\n')
    (path := tmp_path / "own" / "one.toml").write_text(
        'extends = "../common.toml"\nsteps = 7\ndev = ["b.tsv"]\n'
    )
    recipe = read_recipe(path, {})
    assert (recipe.steps, recipe.seed) == (7, 3)
    assert (recipe.train[0].path, recipe.dev[0].path) == (tmp_path / "a.tsv", tmp_path / "own" / "b.tsv")
    for text, message in (
        ("\nsteeps = 1", "common.toml, line 2"),
        ('extends = "own/one.toml"', "extends itself"),
    ):
        (tmp_path / "common.toml").write_text(text)
        with pytest.raises(CohesaError, match=message):
            read_recipe(path, {})
