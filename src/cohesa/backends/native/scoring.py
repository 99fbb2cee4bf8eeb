"""The log-probability of a given translation in its context."""

from collections.abc import Iterable, Iterator, Sequence

from cohesa.backends.engine import Engine
from cohesa.backends.native.drafts import DraftGenerator
from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.native.searcher import BeamSearcher
from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.backends.protocol import DocumentPair, InputTooLongError
from cohesa.model.kernels.ops import use_fused_kernels
from cohesa.text.sentences import has_words

MAX_BATCH_TOKENS = 160  # target tokens per pass on the CPU; the logits of many more would not fit its cache


def score_documents(
    searcher: BeamSearcher, drafts: DraftGenerator, pairs: Sequence[DocumentPair]
) -> list[float]:
    """Score the last target sentence of each pair. Equal examples are scored once, so they tie exactly."""
    examples = [_build_example(drafts.input_builder, index, *pair) for index, pair in enumerate(pairs)]
    if inputs := dict.fromkeys(filter(drafts.needs_drafts, (example.window for example in examples))):
        engine = Engine(BeamSearcher(searcher.model, searcher.threads, searcher.capacity))
        drafted = dict(zip(inputs, engine.run_tasks(map(drafts.add_drafts, inputs))))
        examples = [
            Example(drafted.get(model_input, model_input), target) for model_input, target in examples
        ]
    scores: dict[Example, float] = {}
    with use_fused_kernels(searcher.threads):
        for batch in _split_batches(examples, searcher.capacity.max_scoring_tokens or MAX_BATCH_TOKENS):
            scores.update(zip(batch, TeacherForcedPass(searcher.model, batch).compute_scores()))
    return [scores[example] for example in examples]


def _split_batches(examples: Iterable[Example], max_tokens: int) -> Iterator[list[Example]]:
    """A pass encodes each source and context sentence once, so examples that share them stay together.

    Nothing is padded, so sorting by length would gain nothing.
    """
    groups: dict[tuple[int, ...], list[Example]] = {}
    for example in dict.fromkeys(examples):
        groups.setdefault(example.window.source, []).append(example)
    batch: list[Example] = []
    token_count = 0
    for group in groups.values():
        for position, example in enumerate(group):
            if token_count >= (4 * max_tokens if position else max_tokens):
                yield batch
                batch, token_count = [], 0
            batch.append(example)
            token_count += len(example.target)
    if batch:
        yield batch


def _build_example(builder: InputBuilder, index: int, sources: list[str], targets: list[str]) -> Example:
    """Select the context as translation does."""
    preceding = [pair for pair in zip(sources[:-1], targets[:-1]) if has_words(pair[0])]
    preceding = preceding[max(0, len(preceding) - builder.source_context_size) :]
    example = builder.build_example(
        sources[-1], targets[-1], [builder.encode_pair(*pair) for pair in preceding if pair[1]]
    )
    if not builder.fits_max_length(example):
        raise InputTooLongError(
            f"The last sentence of pairs[{index}] is too long for the model: "
            f"the maximum is {builder.max_positions // 2} tokens. Split it."
        )
    return example
