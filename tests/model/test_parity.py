"""Compares tokens, logits and scores with those of `transformers`."""

import pytest
import tiny
import torch
from transformers import AutoTokenizer

from cohesa import Translator
from cohesa.backends.engine import Engine
from cohesa.backends.native.beam import SearchRequest
from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.native.searcher import BeamSearcher
from cohesa.backends.native.teacher_forcing import TeacherForcedPass
from cohesa.model.kernels import dot
from cohesa.model.quantization import quantize
from cohesa.systems.model import load_model

T5_SMALL = "google-t5/t5-small"


def build_examples(model):
    input_builder = InputBuilder(model, "en", "de")
    return [
        input_builder.build_example(source, target, [])
        for source, target in zip(tiny.SENTENCES, tiny.TARGETS)
    ]


def compute_oracle_logits(directory, examples):
    oracle = tiny.load_oracle(directory)
    return torch.cat(
        [
            oracle(
                input_ids=torch.tensor([window.source]),
                decoder_input_ids=torch.tensor([window.start + target[:-1]]),
            ).logits[0, -len(target) :]
            for window, target in examples
        ]
    )


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_tokens_match(checkpoint, family):
    examples = build_examples(load_model(str(checkpoint(family))))
    for (window, target), *texts in zip(examples, tiny.SENTENCES, tiny.TARGETS):
        expected = tiny.encode_with_oracle(family, checkpoint(family), *texts)
        assert (list(window.source), [*window.start[1:], *target]) == expected


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("family", [*tiny.FAMILIES, T5_SMALL])
def test_float32_logits_match(checkpoint, family, fused):
    name = family if family == T5_SMALL else str(checkpoint(family))
    model = load_model(name)
    examples = build_examples(model)
    with torch.inference_mode(fused):
        logits = TeacherForcedPass(model, examples).compute_logits()
    assert (logits - compute_oracle_logits(name, examples)).abs().max() < 1e-4


@pytest.mark.skipif(not dot.SUPPORTED, reason="int8 needs AVX2")
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_int8_logits_are_close(checkpoint, family):
    model = load_model(str(checkpoint(family)))
    examples = build_examples(model)
    quantize(model)
    with torch.inference_mode():
        logits = TeacherForcedPass(model, examples).compute_logits()
    expected = compute_oracle_logits(checkpoint(family), examples)
    assert (logits - expected).norm() / expected.norm() < 0.15  # Random weights magnify rounding.


def test_greedy_ids_on_real_t5_are_identical():
    passages = (tiny.RECIPE_DIRECTORY / "prose.txt").read_text("utf-8").splitlines()
    texts = [line.split("\t")[0] for line in passages if line and "[" not in line.split("\t")[0]][:30]
    model, actual = load_model(T5_SMALL), {}

    def search_text(text):
        actual[text] = yield SearchRequest(
            InputBuilder(model, "en", "de").build_input(text, []), beam_size=1, max_new_tokens=100
        )

    engine = Engine(BeamSearcher(model, threads=2))
    engine.wait(engine.submit(map(search_text, texts)))
    inputs = AutoTokenizer.from_pretrained(T5_SMALL)(
        [f"translate English to German: {text}" for text in texts], padding=True, return_tensors="pt"
    )
    expected = tiny.load_oracle(T5_SMALL).generate(**inputs, max_new_tokens=100).tolist()
    assert [list(actual[text].tokens) for text in texts] == [ids[1 : ids.index(1)] for ids in expected]


def test_score_is_the_log_probability_of_the_last_sentence(checkpoint):
    directory = checkpoint("marian")
    source, target = tiny.encode_with_oracle("marian", directory, tiny.SENTENCES[1], tiny.TARGETS[1])
    loss = tiny.load_oracle(directory)(input_ids=torch.tensor([source]), labels=torch.tensor([target])).loss
    scores = Translator(model=directory, precision="float32").score([(tiny.SENTENCES[:2], tiny.TARGETS[:2])])
    assert scores == pytest.approx([-float(loss) * len(target)], abs=1e-3)


def test_sharded_weights_load(checkpoint, tmp_path):
    tiny.load_oracle(checkpoint("t5")).save_pretrained(tmp_path, max_shard_size="200KB")
    (tmp_path / "spiece.model").write_bytes((checkpoint("t5") / "spiece.model").read_bytes())
    unsharded, sharded = (
        load_model(str(directory)).state_dict() for directory in (checkpoint("t5"), tmp_path)
    )
    assert not (tmp_path / "model.safetensors").exists()
    torch.testing.assert_close(sharded, unsharded)


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))],
)
def test_half_precision_uses_the_reference_kernels(device):
    translator = Translator(model="small", device=device, precision="bfloat16" if device == "cpu" else None)
    assert translator.translate("I bought a lamp. It is 😀 bright.").startswith(
        "Ich habe eine Lampe gekauft. Sie "
    )
