"""Context ablations: a model that uses its context gains only from the true one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from cohesa.errors import CohesaError
from cohesa.evaluation.bootstrap import Bootstrap, FloatArray
from cohesa.evaluation.report import Row, format_signature

NO_CONTEXT, WITH_CONTEXT, OTHER_DOCUMENT = "no context", "with context", "other document"
CXMI = "CXMI (nats a sentence)"
SENTENCE_LEVEL_NOTE = "The model is given no context, so there are no controls."
SINGLE_DOCUMENT_NOTE = "There is no other document to take context from, so that control is left out."


class Model(Protocol):
    """The subset of `Translator` that evaluation uses. `describe_model` also reads optional attributes."""

    source: str
    target: str
    context: int

    def score(self, pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> list[float]: ...

    def translate_documents(
        self, documents: Iterable[Iterable[str]], known: Iterable[Iterable[str | None] | None] | None = None
    ) -> list[list[str]]: ...


class Context(NamedTuple):
    sources: Sequence[str] = ()
    targets: Sequence[str] = ()


def describe_model(model: Model) -> str:
    """Return a signature of the model and of the settings that affect its output, where it exposes them."""
    names = "model_name", "source", "target", "context", "beam", "plain", "precision", "device"
    return format_signature(**{name.removeprefix("model_"): getattr(model, name, None) for name in names})


def translate_in_context(model: Model, contexts: Sequence[Context], sources: Iterable[str]) -> list[str]:
    documents = [[*context.sources, source] for context, source in zip(contexts, sources)]
    translated = model.translate_documents(documents, known=[context.targets for context in contexts])
    return [document[-1] for document in translated]


def score_in_context(
    model: Model, contexts: Iterable[Context], pairs: Iterable[tuple[str, str]]
) -> FloatArray:
    windows = [
        ([*context.sources, source], [*context.targets, target])
        for context, (source, target) in zip(contexts, pairs)
    ]
    scores = np.array(model.score(windows), dtype=np.float64)
    if len(scores) != len(windows) or not np.isfinite(scores).all():
        raise CohesaError("The model returned a missing or non-finite score. Try --precision float32.")
    return scores


def compute_cxmi(scores: Mapping[str, FloatArray], bootstrap: Bootstrap) -> Row:
    """CXMI (Fernandes et al. 2021): the reference's mean log-probability gain over NO_CONTEXT."""
    return bootstrap.compare_means({name: row - scores[NO_CONTEXT] for name, row in scores.items()}, scale=1)


def check_size(size: int | None) -> None:
    if size is not None and size < 1:
        raise CohesaError(f"size cannot be {size}. Use a number from 1 up.")
