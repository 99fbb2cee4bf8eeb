"""The pipeline on a back end that has neither scoring nor alignment."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest
from fake_backend import FakeBackend, pseudo_translate

from cohesa import CohesaError, Translator
from cohesa.backends.protocol import DecodingHints, RequestError
from cohesa.pipeline.watch import Watch


def fail_on_poison(request):
    if "poison" in request.text:
        raise RequestError("The request was rejected.")
    return pseudo_translate(request)


def test_a_request_carries_text_context_terms_and_formality():
    backend = FakeBackend(lambda request: "Hier steht ein Leuchter.", supports_terms=True, max_chunks=1)
    translator = Translator(model=backend, glossary={"lamp": "Leuchter"}, formality="formal")
    translator.translate_documents([["Good morning.", "Here is a lamp."]], known=[["Guten Morgen."]])
    (request,) = backend.requests
    assert (request.text, request.context) == ("Here is a lamp.", (("Good morning.", "Guten Morgen."),))
    assert (request.terms, request.formality) == ((("lamp", "Leuchter"),), "formal")


@pytest.mark.parametrize("supports_terms", [False, True])
def test_a_missing_term_is_injected_into_the_source(supports_terms):
    outputs = {"Here is a lamp.": "Hier ist eine Lampe.", "Here is a Leuchter.": "Hier ist ein Leuchter."}
    backend = FakeBackend(lambda request: outputs[request.text], supports_terms=supports_terms)
    translator = Translator(model=backend, glossary={"lamp": "Leuchter"})
    assert translator.translate("Here is a lamp.") == "Hier ist ein Leuchter."
    assert bool(backend.requests[0].terms) == supports_terms


def test_wrong_formality_is_retried_with_a_forced_prefix():
    backend = FakeBackend(
        lambda request: f"{request.hints.prefix} haben Sie Zeit?" if request.hints.prefix else "Hast du Zeit?"
    )
    assert Translator(model=backend, formality="formal").translate("Do you have time?") == "Haben Sie Zeit?"


def test_a_repetition_loop_is_retried_with_an_ngram_ban():
    hints = DecodingHints(no_repeat_ngram_size=2)
    backend = FakeBackend(lambda request: "Hör jetzt auf." if request.hints == hints else "Halt " * 20)
    assert Translator(model=backend).translate("Stop it now.") == "Hör jetzt auf."


def test_tags_are_projected_without_alignment():
    output = Translator(model=FakeBackend()).translate_bytes(b"I bought a **red** lamp.\n", "a.md")
    assert output.data.decode() == "I böüght ä **réd** lämp.\n"


def test_the_term_memory_repeats_only_copied_names_without_alignment(tmp_path):
    source, terms = tmp_path / "in.txt", tmp_path / "terms.csv"
    source.write_text("We met Flynn at the bus station. Later we saw Flynn leave the bus station.")
    Translator(model=FakeBackend()).translate_file(source, tmp_path / "out.txt", export_terms=terms)
    assert terms.read_text("utf-8-sig") == '"Flynn","Flynn"\n'


def test_explanations_have_no_context_links_without_scoring():
    def respond(request):
        return "Sie ist hell." if request.context else "Es ist hell."

    translator = Translator(model=FakeBackend(respond))
    _, explanation = translator.explain(["I bought a lamp.", "It is bright."], ["Ich kaufte eine Lampe."])
    assert explanation.changes == [(0, 3, "context", "Es", [])]
    with pytest.raises(CohesaError, match="does not support scoring"):
        translator.score([(["Yes."], ["Ja."])])


def test_a_failed_request_fails_only_its_file(tmp_path):
    texts = {"a": "The house is old.", "b": "We sat down. Here is poison. We left.", "c": "The lamp is red."}
    for name, text in texts.items():
        (tmp_path / f"{name}.txt").write_text(text)
    translator = Translator(model=FakeBackend(fail_on_poison))
    outcomes = translator.translate_files(
        (tmp_path / f"{name}.txt", tmp_path / f"{name}.de") for name in texts
    )
    assert [isinstance(outcome.error, RequestError) for outcome in outcomes] == [False, True, False]
    assert [outcome.target.exists() for outcome in outcomes] == [True, False, True]
    assert outcomes[2].target.read_text("utf-8") == "Thé lämp ís réd."
    with pytest.raises(RequestError):
        translator.translate(texts["b"])


def test_a_back_end_failure_ends_the_job_but_not_the_translator():
    def disconnect(request):
        raise ConnectionError

    translator = Translator(model=(backend := FakeBackend(disconnect)))
    with pytest.raises(ConnectionError):
        translator.translate("The lamp is red.")
    backend.respond = pseudo_translate
    assert translator.translate("The lamp is red.") == "Thé lämp ís réd."


def test_a_watch_counts_sentences():
    Translator(model=FakeBackend()).with_options(watch=(watch := Watch())).translate("We sat. We left.")
    assert (watch.done, watch.total) == (2, 2)


def test_cancellation_aborts_the_pending_requests():
    started, cancelled, watch = threading.Event(), threading.Event(), Watch()

    def respond_after_cancellation(request):
        started.set()
        cancelled.wait(10)
        return pseudo_translate(request)

    translator = Translator(model=(backend := FakeBackend(respond_after_cancellation)))
    documents = [[f"The lamp is number {number}."] for number in range(20)]
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(translator.with_options(watch=watch).translate_documents, documents)
        started.wait(10)
        watch.cancel()
        cancelled.set()
        with pytest.raises(CancelledError):
            future.result()
    assert translator.translate("The lamp is red.") == "Thé lämp ís réd."
    assert len(backend.requests) == 5 and not backend.pending
