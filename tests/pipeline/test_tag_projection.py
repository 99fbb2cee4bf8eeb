import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohesa.backends.protocol import Alignment
from cohesa.formats.document import Segment, Settings, Span, Text, iter_events
from cohesa.pipeline.segment import MAX_ALIGNED_CHARACTERS, SplitSegment

WORDS = ["the ", "Red ", "lamp", ". ", ", ", " ", "H2O", "京都"]
TREES = st.recursive(
    st.sampled_from(WORDS) | st.sampled_from(["x", "y z"]).map(lambda text: ("keep", text)),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=14,
)


def build_tagged_text(tree, has_drop_cap):
    """A list is a span around its members."""
    text, spans = "A", [Span(0, 1)] * has_drop_cap

    def add_node(node, parent):
        nonlocal text
        if isinstance(node, str):
            text += node
            return
        index, start = len(spans), len(text)
        spans.append(None)
        for child in node[1:] if isinstance(node, tuple) else node:
            add_node(child, index)
        spans[index] = Span(start, len(text), parent, isinstance(node, tuple))

    add_node(tree, None)
    return Text(text + "z", tuple(spans))


def render_tags(text):
    return "".join(
        {"text": event.text, "open": f"<{event.span_index}>", "close": f"</{event.span_index}>"}[event.kind]
        for event in iter_events(text)
    )


@settings(max_examples=400)
@given(TREES, st.booleans(), st.integers())
def test_projection_keeps_every_tag_and_its_nesting(tree, has_drop_cap, seed):
    source, rng = build_tagged_text(tree, has_drop_cap), random.Random(seed)
    segment, translations = SplitSegment(Segment(source, "line 1"), Settings("en", "de")), []
    for sentence in segment.sentences:
        words = re.findall("\ufff9.*?\ufffb", sentence) + rng.choices(
            ["Wort", "H2O", ",", "京"], k=rng.randint(1, 5)
        )
        translations.append(rng.choice([" ", ""]).join(rng.sample(words, len(words))))
    alignments = {pair: Alignment.diagonal(*pair) for pair in segment.get_pairs_to_align(translations)}
    random_weights = np.random.default_rng(abs(seed)).random
    alignments = {
        pair: alignment._replace(weights=random_weights(alignment.weights.shape) ** 8)
        for pair, alignment in alignments.items()
    }
    result = segment.build_translation(translations, alignments)

    assert "".join(event.text for event in iter_events(result)) == result.text
    assert [span[2:] for span in result.spans] == [span[2:] for span in source.spans]
    for source_span, target_span in zip(source.spans, result.spans):
        outer = (0, len(result.text)) if target_span.parent is None else result.spans[target_span.parent]
        assert outer[0] <= target_span.start <= target_span.end <= outer[1]
        assert (
            not source_span.is_protected
            or result.text[target_span.start : target_span.end]
            == source.text[source_span.start : source_span.end]
        )
        assert source_span.start < source_span.end or target_span.start == target_span.end


def test_a_long_sentence_is_aligned_in_parts_of_bounded_length():
    text, target = " ".join(["lamp and"] * 1000), " ".join(["Lamp und"] * 1000)
    spans = tuple(Span(start, start + 4) for start in range(0, len(text), 9))
    segment = SplitSegment(Segment(Text(text, spans), "line 1"), Settings("en", "de"))
    sources, targets = zip(*segment.get_pairs_to_align([target]))
    assert ("".join(sources), "".join(targets)) == (text, target)
    assert max(map(len, sources + targets)) <= MAX_ALIGNED_CHARACTERS + len("lamp")
    assert segment.build_translation([target], {}).spans == spans


@pytest.mark.parametrize(
    ("text", "parts", "target", "expected"),
    [
        ("I have seen the dog.", ["seen"], "Ich habe den Hund gesehen.", "Ich habe den Hund <0>gesehen</0>."),
        (
            "Open the red box now.",
            ["red", "now"],
            "Öffne jetzt die rote Kiste.",
            "Öffne <1>jetzt</1> die <0>rote</0> Kiste.",
        ),
        (
            "Read the user guide first.",
            ["the user guide"],
            "Lies zuerst das Handbuch.",
            "Lies zuerst <0>das Handbuch</0>.",
        ),
        ("Read the guide.", ["the guide"], "Lesen Sie den Leitfaden.", "Lesen Sie <0>den Leitfaden</0>."),
        ("Water is H2O.", ["2"], "Wasser ist H2O.", "Wasser ist H<0>2</0>O."),
    ],
)
def test_tags_are_projected_onto_aligned_words(small, text, parts, target, expected):
    spans = tuple(Span(text.index(part), text.index(part) + len(part)) for part in parts)
    segment = SplitSegment(Segment(Text(text, spans), "line 1"), Settings("en", "de"))
    pairs = segment.get_pairs_to_align([target])
    assert (
        render_tags(
            segment.build_translation([target], dict(zip(pairs, small._create_pipeline().align_pairs(pairs))))
        )
        == expected
    )
