import math
from concurrent.futures import CancelledError
from dataclasses import dataclass

import pytest
import tiny
import torch

from cohesa.backends.engine import Engine
from cohesa.backends.native.batch import ContinuousBatch
from cohesa.backends.native.beam import Beam, SearchRequest
from cohesa.backends.native.cross_attention import get_middle_heads
from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.native.logits_processors import NoRepeatNGramProcessor
from cohesa.backends.native.searcher import BeamSearcher
from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.systems.base import ModelInput
from cohesa.systems.model import load_model

END, A, B = 0, 1, 2
# The likelier first token leads nowhere good: A END has 0.6 * 0.4, and B END has 0.4 * 0.9.
NEXT = {(): {A: 0.6, B: 0.4}, (A,): {END: 0.4, A: 0.3, B: 0.3}, (B,): {END: 0.9, A: 0.1}}


@dataclass(frozen=True)
class Forced:
    tokens: tuple

    def process_logits(self, logits):
        if self.tokens:
            logits[torch.arange(len(logits)) != self.tokens[0]] = -torch.inf

    def advance(self, token):
        return Forced(self.tokens[1:])


@pytest.fixture(scope="module")
def model():
    return load_model("small-de")


@pytest.fixture(scope="module")
def windows(model):
    return InputBuilder(model, "en", "de")


def search(model, *requests):
    results = {}

    def task(index):
        results[index] = yield requests[index]

    engine = Engine(BeamSearcher(model, threads=2))
    engine.wait(engine.submit(map(task, range(len(requests)))))
    return [results[index] for index in range(len(requests))]


@pytest.mark.parametrize(("width", "tokens", "probability"), [(1, (A,), 0.24), (2, (B,), 0.36)])
def test_beam_on_a_distribution_worked_out_by_hand(width, tokens, probability):
    beam, result = Beam(SearchRequest(ModelInput((), ()), width, max_new_tokens=5), END), None
    while not result:
        rows = [NEXT[hypothesis.tokens] for hypothesis in beam.live]
        scores = [[math.log(p) for p in row.values()] for row in rows]
        result = beam.advance(scores, [list(row) for row in rows], [[] for _ in rows])
    assert (result.tokens, result.is_complete) == (tokens, True)
    assert result.score == pytest.approx(math.log(probability))


def test_cached_steps_give_the_score_of_the_forced_pass(model, windows):
    context = [windows.encode_pair(*pair) for pair in zip(tiny.SENTENCES, tiny.TARGETS)]
    requests = [
        SearchRequest(windows.build_input(text, context[:index]), 4, 50)
        for index, text in enumerate(tiny.SENTENCES)
    ]
    results = search(model, *requests)
    examples = [Example(request.window, (*result.tokens, 1)) for request, result in zip(requests, results)]
    # The search rules out the end token at the first step, which shifts a score very slightly.
    assert [result.score for result in results] == pytest.approx(
        TeacherForcedPass(model, examples).compute_scores(), abs=0.01
    )


def test_logits_processors_and_scorers_affect_their_own_sentence_only(model, windows):
    window, target = windows.build_input("The house is big.", []), windows.tokenizer.target
    bias = torch.zeros(32128)
    bias[target.encode("Haus")] = -100
    free, forced, scored = (
        target.decode(result.tokens)
        for result in search(
            model,
            SearchRequest(window, 4, 30),
            SearchRequest(window, 4, 30, logits_processors=(Forced(tuple(target.encode("Unser"))),)),
            SearchRequest(window, 4, 30, scorer=lambda beams: bias.expand(len(beams), -1)),
        )
    )
    assert (free, forced) == ("Das Haus ist groß.", "Unser Haus ist groß.")
    assert "Haus" not in scored.split()


def test_no_repeats_bans_only_what_would_repeat():
    logits = torch.zeros(6)
    NoRepeatNGramProcessor(2, (1, 2, 3, 1, 4, 1)).process_logits(logits)
    assert logits.isinf().nonzero().flatten().tolist() == [2, 4]


def test_alignment_follows_the_words(model, windows):
    window, direction = windows.build_input("I have seen the dog in Berlin.", []), windows.tokenizer
    (result,) = search(model, SearchRequest(window, 4, 30, alignment_heads=get_middle_heads(model)))
    sources = result.alignment[:, :-1].argmax(1).tolist()
    pairs = {
        direction.target.decode([token]): direction.source.decode([window.source[index]])
        for token, index in zip(result.tokens, sources)
    }
    assert {"Hund": "dog", "Berlin": "Berlin", "gesehen": "seen"}.items() <= pairs.items()


def test_the_limit_is_reported(model, windows):
    (result,) = search(
        model, SearchRequest(windows.build_input("The house is very big.", []), 4, max_new_tokens=2)
    )
    assert (len(result.tokens), result.is_complete) == (2, False)


def test_finished_requests_free_kv_cache_slots(model, windows):
    batch, pair = ContinuousBatch(model), windows.encode_pair("I have a lamp.", "Ich habe eine Lampe.")
    in_use = []
    with torch.inference_mode():
        for context in [], [pair], [pair, pair], []:
            batch.add_request(SearchRequest(windows.build_input("It is old.", context), 4, 30))
            batch.step()
            in_use.append(batch.cache.used_slot_count)
            while not batch.step():
                pass
    own_slot_count = len(windows.build_input("It is old.", []).source) + 1  # and the start token
    seen = len(pair.target) - 1
    assert in_use == [own_slot_count, own_slot_count + seen, own_slot_count + 2 * seen, own_slot_count]


def test_a_cancelled_or_failing_job_does_not_affect_others(model, windows):
    engine, request, results = (
        Engine(BeamSearcher(model, threads=1)),
        SearchRequest(windows.build_input("Thank you.", []), 2, 30),
        [],
    )

    def endless():
        while True:
            yield request

    def failing():
        yield request
        raise ValueError("mine")

    def ordinary():
        results.append((yield request))
        cancelled.cancel()
        results.append((yield request))

    cancelled, failed = engine.submit([endless()]), engine.submit([failing()])
    engine.wait(engine.submit([ordinary()]))
    assert results[0].tokens == results[1].tokens
    with pytest.raises(CancelledError):
        engine.wait(cancelled)
    with pytest.raises(ValueError, match="mine"):
        engine.wait(failed)
