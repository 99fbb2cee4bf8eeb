"""Packed training, against the per-sample loss as its oracle."""

import numpy as np
import pytest
import torch
import toy
from device_counter import DEVICE, DeviceCounter
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from cohesa import Translator
from cohesa.training.distributed import DistributedContext
from cohesa.training.loop import train
from cohesa.training.loss import Loss
from cohesa.training.model_init import initialize_model
from cohesa.training.packed_loss import PackedLoss
from cohesa.training.packing import PackedRows, Packer, pack_windows
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import InfiniteSampler
from cohesa.training.trainer import Trainer

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
# Ratios of 0 and 1 make each objective deterministic, so that both losses see the same input.
NO_OBJECTIVES = {"system": "codonmt", "mask_ratio": 0, "focus_threshold": 1, "mixing_decay": 0}
SETTINGS = {
    "sentence": {"system": "sentence"},
    "concat": {"system": "concat", "context_weight": 0.3},
    "pre-norm": {"system": "concat", "context": 1, "shape": toy.SHAPE | {"norm_first": True}},
    "masking": NO_OBJECTIVES | {"mask_ratio": 1},
    "context masking": NO_OBJECTIVES | {"mask_ratio": 1, "mask_context": True},
    "focusing": NO_OBJECTIVES | {"focus_threshold": 0.5},
    "symmetric focusing": NO_OBJECTIVES | {"focus_threshold": 0, "symmetric_focus": True},
    "mixing": NO_OBJECTIVES | {"mixing_decay": 1e-12},
}


def build_packer(directory, **fields):
    recipe = Recipe(**toy.build_recipe_fields(directory, pack_length=48) | fields)
    model = initialize_model(recipe, directory)
    return Packer(InfiniteSampler(recipe, model), recipe, model, DistributedContext(CPU)), model


def compute_gradients(model, losses):
    parameters = list(model.get_saved_parameters().values())
    return torch.autograd.grad(sum(losses), parameters, allow_unused=True, materialize_grads=True)


def assert_equal_to_sample_loss(packer, model, position=7, step=1):
    batch = packer(position, step)
    samples = [packer.sampler[position + index] for index in range(batch.sample_count)]
    sample_loss = Loss(model, packer.recipe, CPU)
    actual, expected = PackedLoss(model, packer.recipe)(batch.parts[0], step), sample_loss(samples, step)
    assert batch.token_count == sum(map(sample_loss.count_tokens, samples))
    torch.testing.assert_close(actual, expected, atol=0, rtol=1e-5)
    gradients = compute_gradients(model, actual), compute_gradients(model, expected)
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("name", SETTINGS)
def test_losses_and_gradients_equal_those_of_unpacked_samples(tmp_path, name):
    assert_equal_to_sample_loss(*build_packer(tmp_path, **SETTINGS[name]))


def test_several_corpora_with_language_tokens_and_truncated_context(tmp_path):
    long_sentence = "bak " + "vi " * 130 + "fol ."
    (tmp_path / "long.tsv").write_text(f"1\t{long_sentence}\t{'ich ' * 140}.\n1\tfol bak .\tsie .\n")
    corpora = [toy.write_corpus(tmp_path / "toy.tsv", 4), {"path": tmp_path / "long.tsv", "to": "fr"}]
    fields = NO_OBJECTIVES | {"focus_threshold": 0, "train": corpora, "pack_length": 160, "batch_tokens": 800}
    packer, model = build_packer(tmp_path, **fields)
    assert packer(7, 1).sample_count > packer.sampler.epoch_size
    assert_equal_to_sample_loss(packer, model)


def test_a_window_drops_the_oldest_sentences_that_do_not_fit_in_a_row(tmp_path):
    packer, _ = build_packer(tmp_path, system="concat", pack_length=8)
    rows = PackedRows(*packer(0, 1).parts[0].rows)
    assert rows.source_is_current.sum(1).tolist() == (rows.source_segments > 0).sum(1).tolist() == [5] * 32


def test_masking_takes_the_device_and_mixing_has_its_rate(tmp_path):
    packer, model = build_packer(tmp_path, system="codonmt", batch_tokens=8192)
    batch = packer(20 * packer.sampler.epoch_size, 1)
    (part,) = batch.parts
    rows, (row_indices, devices, _) = PackedRows(*part.rows), part.links
    is_masked = rows.source == model.transformer.architecture.mask
    assert is_masked.sum() == batch.sample_count  # ⌈0.15 · 4⌉ = 1 token of each sentence
    linked_windows = rows.source_segments[row_indices, devices]
    assert (
        set(linked_windows[is_masked[row_indices, devices]].tolist()) == set(linked_windows.tolist()) != set()
    )
    assert rows.source_is_current[is_masked].all()
    assert rows.is_mixed[rows.target_positions > 0].float().mean() == pytest.approx(1 - 0.575, abs=0.02)


@given(st.lists(st.tuples(st.integers(1, 16), st.integers(1, 16)), min_size=1), st.integers(1, 5))
def test_packed_windows_do_not_overlap_or_cross_rows(lengths, row_count):
    lengths = np.array(lengths)
    starts = pack_windows(lengths, row_count, 16)
    ends = starts + lengths[: len(starts)]
    assert len(starts) >= min(row_count, len(lengths)) and ends.max() <= 16 * row_count
    assert (starts // 16 == (ends - 1) // 16).all() and (starts[:, 0] // 16 == starts[:, 1] // 16).all()
    for side in 0, 1:
        slots = np.concatenate([np.arange(*span) for span in zip(starts[:, side], ends[:, side])])
        assert len(set(slots)) == len(slots)


@pytest.mark.parametrize("fields", [{"system": "han-joint"}, {"tuning": "full"}, {"batch_sentences": 4}])
def test_unsupported_recipes_are_refused(tmp_path, fields):
    with pytest.raises(ValueError, match="pack_length needs"):
        Recipe(**toy.build_recipe_fields(tmp_path, system="concat", pack_length=32) | fields)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_packed_codonmt_learns_the_pronoun(tmp_path, device):
    recipe = Recipe(
        **toy.build_recipe_fields(tmp_path, system="codonmt", pack_length=32, batch_tokens=320, steps=700)
    )
    train(recipe, tmp_path / "model", torch.device(device))
    documents = toy.generate_documents(100, seed=1)
    translations = Translator("es", "de", tmp_path / "model", plain=True, device=device).translate_documents(
        [[source for source, _ in document] for document in documents],
        known=[[document[0][1]] for document in documents],
    )
    assert sum(actual[1] == document[1][1] for actual, document in zip(translations, documents)) > 95


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    recipe = Recipe(
        **toy.build_recipe_fields(
            tmp_path, system="codonmt", pack_length=32, steps=4, save_every=2, dropout=0.1
        )
    )
    train(recipe, tmp_path / "whole", CPU)
    run_step = Trainer.step

    def interrupt_third_step(self, step, batch):
        if step == 3:
            raise KeyboardInterrupt
        return run_step(self, step, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", interrupt_third_step)
        train(recipe, tmp_path / "resumed", CPU)
    train(recipe, tmp_path / "resumed", CPU)
    weights = (load_file(tmp_path / name / "weights.safetensors") for name in ("whole", "resumed"))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.parametrize(("layers", "batch_tokens"), [(1, 96), (3, 480)])
def test_a_step_makes_four_copies_and_no_synchronization(tmp_path, monkeypatch, layers, batch_tokens):
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)  # The simulated device has none.
    shape = toy.SHAPE | {"layers": layers}
    packer, model = build_packer(tmp_path, system="codonmt", shape=shape, batch_tokens=batch_tokens)
    packer.distributed_context = DistributedContext(DEVICE)
    with DeviceCounter() as counter:
        loss = PackedLoss(model.to(DEVICE), packer.recipe)
        counter.pop_counts()
        sum(loss(packer(0, 1).parts[0], 1)).backward()
        assert counter.pop_counts() == (4, 0)


@needs_cuda
@pytest.mark.parametrize("accumulate", [1, 2])
def test_cuda_graph_steps_equal_cpu_steps_and_never_synchronise(tmp_path, accumulate):
    fields = {
        "pack_length": 32,
        "batch_tokens": 320 * accumulate,
        "accumulate": accumulate,
        "mixing_decay": 0,
    }
    recipe, metrics = Recipe(**toy.build_recipe_fields(tmp_path, system="codonmt", **fields)), []
    for device in CPU, torch.device("cuda"):
        model = initialize_model(recipe, tmp_path).to(device)
        updates = Trainer(model, recipe, DistributedContext(device), InfiniteSampler(recipe, model))
        torch.cuda.set_sync_debug_mode("error")
        try:
            steps = [updates.step(step, updates.build_batch(100 * step, step)) for step in range(1, 5)]
        finally:
            torch.cuda.set_sync_debug_mode("default")
        metrics.append(torch.stack(steps).cpu())
    torch.testing.assert_close(*metrics, atol=0, rtol=0.03)  # bfloat16 on the GPU
