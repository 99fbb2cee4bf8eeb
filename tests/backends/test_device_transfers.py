"""Host-to-device copies and synchronisations grow with neither the layers nor the batch."""

import pytest
import torch
from device_counter import DEVICE, DeviceCounter
from random_models import build_model, build_requests, copy_with_layers

from cohesa.backends.native.batch import ContinuousBatch
from cohesa.backends.native.device_batch import DeviceBatch
from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.systems import SYSTEMS
from cohesa.training.loss import Loss
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import Sample

SETTINGS = [(name, {}) for name in SYSTEMS if name != "agreement"] + [("codonmt", {"gated": True})]
SIZES = [(1, 3), (3, 6)]  # layers, sentences


@pytest.fixture(scope="module")
def bases(checkpoint, tmp_path_factory):
    directory = tmp_path_factory.mktemp("layers")
    return {
        count: copy_with_layers(checkpoint("marian"), directory / str(count), count) for count, _ in SIZES
    }


def build_examples(model, count):
    return [Example(item.window, item.window.source[-3:]) for item in build_requests(model, count)]


def test_the_counter_sees_copies_synchronizations_and_mixed_devices():
    with DeviceCounter() as counter:
        values = torch.arange(3).to(DEVICE, non_blocking=True)
        assert counter.pop_counts() == (1, 0)
        assert (values + 1)[[2, 0]].tolist() == [3, 1] and int(values.sum()) == 3
        assert counter.pop_counts() == (1, 3)
        with pytest.raises(RuntimeError, match="both the host and the device"):
            values + torch.arange(3)


@pytest.mark.parametrize(("system", "options"), SETTINGS, ids=str)
def test_a_training_step_has_constant_transfers(bases, system, options):
    counts = []
    for layer_count, sentence_count in SIZES:
        model = build_model(bases[layer_count], system, **options).train()
        recipe = Recipe(system=system, to="de", train=[__file__], focus_threshold=0.0)
        samples = [
            Sample(item, [(1, 1, 1)] * bool(item.window.context and recipe.mask_ratio))
            for item in build_examples(model, sentence_count)
        ]
        with DeviceCounter() as counter:
            loss = Loss(model.to(DEVICE), recipe, DEVICE)
            counter.pop_counts()
            sum(loss(samples, 0)).backward()
            counts.append(counter.pop_counts())
    assert counts[0] == counts[1]


@pytest.mark.parametrize(("system", "options"), SETTINGS, ids=str)
def test_scoring_and_host_beam_steps_have_constant_transfers(bases, system, options):
    counts = []
    for layer_count, sentence_count in SIZES:
        model = build_model(bases[layer_count], system, **options).freeze()
        with DeviceCounter() as counter, torch.no_grad():
            batch = ContinuousBatch(model.to(DEVICE))
            counter.pop_counts()
            TeacherForcedPass(model, build_examples(model, sentence_count)).compute_scores()
            scoring = counter.pop_counts()
            for request in build_requests(model, sentence_count):
                batch.add_request(request)
            batch.step()
            first_step = counter.pop_counts()
            batch.step()
            counts.append((scoring, first_step, counter.pop_counts()))
    assert counts[0] == counts[1]
    assert [synchronizations for _, synchronizations in counts[0]] == [1, 1, 1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("options", [{}, {"decoding": "window"}], ids=str)
def test_a_device_step_synchronizes_once_and_copies_only_when_searches_join_or_end(bases, options, dtype):
    first_steps = []
    for layer_count, sentence_count in SIZES:
        model = build_model(bases[layer_count], "concat", **options).freeze()
        requests = build_requests(model, sentence_count)
        with DeviceCounter() as counter, torch.no_grad():
            batch = DeviceBatch(model.to(DEVICE, dtype), 4, 10_000)
            searches, results = list(map(batch.add_request, requests)), {}
            counter.pop_counts()
            batch.step()
            first_steps.append(counter.pop_counts())
            while len(results) < len(searches):
                results.update(finished := batch.step())
                assert counter.pop_counts() == (bool(finished) and len(results) < len(searches), 1)
    assert first_steps[0] == first_steps[1] and first_steps[0][1] == 0
