"""`DeviceBatch` on the CPU, with `Batch` and `Beam` as its oracle."""

from dataclasses import replace

import pytest
import torch
from random_models import build_model, build_requests, generate_sentences, run_batch

from cohesa import Translator
from cohesa.backends.engine import Engine
from cohesa.backends.native.batch import ContinuousBatch
from cohesa.backends.native.capacity import compute_gpu_capacity
from cohesa.backends.native.cross_attention import get_middle_heads
from cohesa.backends.native.device_batch import DeviceBatch
from cohesa.backends.native.logits_processors import NoRepeatNGramProcessor
from cohesa.backends.native.searcher import BeamSearcher
from cohesa.model.kernels.ops import use_fused_kernels

SETTINGS = [
    ("marian", "sentence", {}),
    ("marian", "concat", {}),
    ("marian", "codonmt", {"decoding": "window"}),
    ("t5", "concat", {}),
    ("nllb", "sentence", {}),
]


@pytest.fixture(autouse=True)
def inference_mode():
    with use_fused_kernels(threads=1):
        yield


def assert_same_results(actual, expected):
    assert [(output.tokens, output.is_complete) for output in actual] == [
        (output.tokens, output.is_complete) for output in expected
    ]
    assert [output.score for output in actual] == pytest.approx(
        [output.score for output in expected], abs=2e-3
    )


@pytest.mark.parametrize(("family", "system", "options"), SETTINGS, ids=str)
@pytest.mark.parametrize(("width", "per_step", "length_penalty"), [(4, None, 1.0), (3, 1, 0.6), (1, 2, 1.0)])
def test_results_equal_those_of_the_host_beam(
    checkpoint, family, system, options, width, per_step, length_penalty
):
    model = build_model(
        checkpoint(family), system, "full" if family == "t5" else "scratch", **options
    ).freeze()
    model.config = model.config.model_copy(update={"length_penalty": length_penalty})
    requests = build_requests(model, 24, width)
    expected = run_batch(ContinuousBatch(model), requests)
    assert_same_results(run_batch(DeviceBatch(model, width, 400), requests, per_step), expected)
    assert any(output.is_complete for output in expected)
    assert len({output.tokens for output in expected}) > 1


def test_removed_searches_return_nothing_and_change_no_other(checkpoint):
    model = build_model(checkpoint("marian")).freeze()
    batch, requests = DeviceBatch(model, 4, 400), build_requests(model, 6)
    running = batch.add_request(requests[0])
    batch.step()
    batch.abort_request(running)
    batch.abort_request(batch.add_request(requests[1]))
    assert_same_results(run_batch(batch, requests[2:]), run_batch(ContinuousBatch(model), requests[2:]))
    assert batch.step() == []


def test_alignments_equal_those_of_the_host_beam(checkpoint):
    model = build_model(checkpoint("marian")).freeze()
    requests = [
        replace(request, alignment_heads=get_middle_heads(model)) for request in build_requests(model, 3)
    ]
    for actual, expected in zip(
        run_batch(DeviceBatch(model, 4, 400), requests), run_batch(ContinuousBatch(model), requests)
    ):
        torch.testing.assert_close(actual.alignment, expected.alignment)


@pytest.mark.parametrize(("family", "system", "options"), SETTINGS[:3], ids=str)
def test_documents_are_translated_as_in_strict_order(checkpoint, family, system, options):
    model = build_model(checkpoint(family), system, **options).freeze()
    translator = Translator(model=model, plain=True, device="cpu", precision="float32", threads=1)
    documents, backend = [generate_sentences(9), generate_sentences(4, seed=2)], translator._backend
    backend.info = replace(backend.info, max_chunks=1)
    expected = translator.translate_documents(documents)
    backend.info = replace(backend.info, max_chunks=4096)
    backend.searcher.capacity, backend.searcher.uses_device_batches = compute_gpu_capacity(model, 2**30), True
    assert translator.translate_documents(documents) == expected


def test_one_engine_runs_constrained_requests_and_several_widths(checkpoint):
    model = build_model(checkpoint("marian")).freeze()
    engine = Engine(BeamSearcher(model, threads=1))
    requests = build_requests(model, 3) + build_requests(model, 3, beam_size=2)
    requests += [replace(request, logits_processors=(NoRepeatNGramProcessor(1),)) for request in requests]

    def search_request(request):
        return (yield request)

    engine.backend.uses_device_batches = True
    assert_same_results(
        engine.run_tasks(map(search_request, requests)), run_batch(ContinuousBatch(model), requests)
    )
