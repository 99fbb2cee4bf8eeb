import pytest
import torch
from random_models import build_model, generate_sentences

from cohesa import Translator
from cohesa.backends.native import hallucination
from cohesa.backends.native.batch import ContinuousBatch
from cohesa.backends.protocol import RequestError, Session, TranslationRequest
from cohesa.model.kernels import dot


@pytest.mark.parametrize("precision", ["bfloat16", *["int8"] * dot.SUPPORTED])
def test_translator_does_not_modify_its_model(checkpoint, precision):
    model = build_model(checkpoint("marian")).freeze()
    modules, tensors = (
        list(model.modules()),
        {name: value.clone() for name, value in model.state_dict().items()},
    )
    translator = Translator(model=model, context=1, plain=True, device="cpu", precision=precision)
    translator.translate_documents([generate_sentences(3)])
    assert list(model.modules()) == modules
    torch.testing.assert_close(dict(model.state_dict()), tensors, rtol=0, atol=0)


def test_a_request_that_breaks_a_batch_step_fails_alone(small, tmp_path, monkeypatch):
    texts = ["The house is old.", "It is poison.", "I bought a lamp. It is too bright."]
    expected = [small.translate(text) for text in texts]
    poison_source, step = small._backend.input_builder.build_input(texts[1], ()).source, ContinuousBatch.step

    def fail_on_poison(batch):
        if any(state.request.window.source == poison_source for state in batch.searches):
            raise RuntimeError("out of memory")
        return step(batch)

    monkeypatch.setattr(ContinuousBatch, "step", fail_on_poison)
    files = [(tmp_path / f"{index}.txt", tmp_path / f"{index}.de") for index in range(len(texts))]
    for (source, _), text in zip(files, texts):
        source.write_text(text)
    first, failed, last = small.translate_files(files)
    assert isinstance(failed.error, RequestError) and "RuntimeError: out of memory" in str(failed.error)
    assert [outcome.target.read_text("utf-8") for outcome in (first, last)] == expected[::2]


@pytest.mark.parametrize(("text", "pass_count"), [("The kettle is broken.", 1), ("The kettle is 京都.", 0)])
def test_hallucination_check_reuses_cross_attention(small, monkeypatch, text, pass_count):
    calls, original = [], hallucination.compute_cross_attention
    monkeypatch.setattr(hallucination, "MAX_MEAN_LOG_PROBABILITY", 0.0)
    monkeypatch.setattr(
        hallucination, "compute_cross_attention", lambda *arguments: calls.append(1) or original(*arguments)
    )

    def translate_twice(request):
        assert (yield request) == (yield request)

    small._engine.run_tasks([translate_twice(TranslationRequest(text, session=Session()))])
    assert len(calls) == pass_count
