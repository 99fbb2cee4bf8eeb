"""CUDA against the CPU, for every system."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from random_models import build_model, build_requests, generate_sentences

from cohesa import Translator
from cohesa.backends.engine import Engine
from cohesa.backends.native.logits_processors import NoRepeatNGramProcessor, SuppressTokensProcessor
from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.systems import SYSTEMS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

SETTINGS = [("marian", name, {}) for name in SYSTEMS] + [
    ("marian", "codonmt", {"decoding": "window"}),
    ("t5", "concat", {}),
    ("t5", "concat", {"gated": True}),
]


@pytest.fixture(autouse=True)
def plain_cpu_kernels(monkeypatch):
    """The fused kernels have tests of their own, and compiling them would take most of the time here."""
    monkeypatch.setattr("cohesa.model.kernels.ops._can_fuse", lambda _: False)


@pytest.fixture(params=SETTINGS, ids=str)
def model(request, checkpoint):
    family, system, options = request.param
    return build_model(checkpoint(family), system, "full" if family == "t5" else "scratch", **options)


def create_translator(model, device, precision="float32", **options):
    return Translator(
        model=deepcopy(model), plain=True, device=device, precision=precision, threads=1, **options
    )


def test_translations_and_scores_equal_those_of_the_cpu(model):
    sentences = generate_sentences(4)
    pairs = [(sentences[:count], sentences[-count:]) for count in (1, 2, 3)]
    cpu, cuda = (create_translator(model.freeze(), device) for device in ("cpu", "cuda"))
    narrow = create_translator(model, "cuda", "bfloat16")
    assert cuda.translate_documents([sentences]) == cpu.translate_documents([sentences])
    assert cuda.score(pairs) == pytest.approx(cpu.score(pairs), rel=1e-3)
    assert all(narrow.translate_documents([sentences])[0])
    assert narrow.score(pairs[:1]) == pytest.approx(cpu.score(pairs[:1]), rel=0.1)


def test_gradients_equal_those_of_the_cpu(model):
    examples = [Example(item.window, item.window.source[-3:]) for item in build_requests(model, 3)]
    gradients = []
    for device in "cpu", "cuda":
        device_model = deepcopy(model).to(device)
        TeacherForcedPass(device_model, examples).compute_logits().log_softmax(1).mean().backward()
        gradients.append(
            torch.cat(
                [item.grad.flatten().cpu() for item in device_model.parameters() if item.grad is not None]
            )
        )
    assert (gradients[0] - gradients[1]).norm() < 1e-2 * gradients[0].norm()


def test_guided_context_equals_that_of_the_cpu(checkpoint):
    model, documents = build_model(checkpoint("marian")).freeze(), [generate_sentences(4)]
    cpu, cuda = (
        create_translator(model, device, context=1).translate_documents(documents)
        for device in ("cpu", "cuda")
    )
    assert cuda == cpu


def test_constraints_and_scorers_steer_as_on_the_cpu(checkpoint):
    model = build_model(checkpoint("marian")).freeze()
    bias = torch.randn(model.transformer.architecture.decoder.vocabulary)

    def search_request(request):
        scorer = lambda hypotheses: bias.expand(len(hypotheses), -1)  # noqa: E731
        return (
            yield replace(
                request,
                logits_processors=(NoRepeatNGramProcessor(2), SuppressTokensProcessor((5, 6))),
                scorer=scorer,
            )
        ).tokens

    cpu, cuda = (
        Engine(create_translator(model, device)._backend.searcher).run_tasks(
            map(search_request, build_requests(model, 4))
        )
        for device in ("cpu", "cuda")
    )
    assert cuda == cpu
