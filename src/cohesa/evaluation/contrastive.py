"""Contrastive evaluation: whether a model ranks the correct candidate first, and generates its pronoun."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from random import Random

import numpy as np

from cohesa.errors import CohesaError
from cohesa.evaluation import controls
from cohesa.evaluation.bootstrap import DEFAULT_SAMPLES, SEED, Bootstrap, FloatArray
from cohesa.evaluation.contrastive_sets import MAX_DISTANCE, ContrastiveSet, Item, read_contrastive
from cohesa.evaluation.controls import NO_CONTEXT, OTHER_DOCUMENT, WITH_CONTEXT, Context, Model
from cohesa.evaluation.pronouns import has_pronoun
from cohesa.evaluation.report import MAX_DIFFERENCES, Difference, Report, Score, format_signature
from cohesa.text.languages import get_base_language, normalize_language_code

CHANCE = "chance"

Condition = Callable[[Item, Sequence[str]], Context]  # (item, candidate) -> its context
Conditions = dict[str, Condition]

log = logging.getLogger(__name__)


def evaluate_contrastive(
    model: Model,
    sets: str | os.PathLike[str] | Sequence[ContrastiveSet],
    *,
    size: int | None = None,
    generate: bool = True,
    samples: int = DEFAULT_SAMPLES,
) -> Report:
    """Evaluate on `size` random items of each set. If `generate` is False, only `model.score` is called."""
    controls.check_size(size)
    bootstrap = Bootstrap(samples)
    sets = read_contrastive(sets) if isinstance(sets, str | os.PathLike) else sets
    check_languages(sets, model.source, model.target)
    sampled = [(test_set, sample_items(test_set.items, size)) for test_set in sets]
    title = ", ".join(f"{test_set.name}: {len(items)} items" for test_set, items in sampled)
    names = [test_set.name for test_set in sets]
    corpus = format_signature(sets=names, size=size or "all", seed=SEED, generate=generate)
    signatures = {"Model": controls.describe_model(model), "Corpus": corpus, "Bootstrap": bootstrap.signature}
    report = Report(title, [], signatures=signatures)
    for test_set, items in sampled:
        prefix = f"{test_set.name}: " * (len(sets) > 1)
        conditions = _build_conditions(test_set.items, items, bool(model.context))
        report.systems += [name for name in conditions if name not in report.systems]
        scores = {}
        for name, condition in conditions.items():
            log.info("Scoring %d items: %s.", len(items), name)
            scores[name] = _score_items(model, items, condition)
        credits = {name: np.array(list(map(compute_credit, items, rows))) for name, rows in scores.items()}
        chance_levels = np.array([1 / len(item.candidates) for item in items])
        for metric, mask in _group_items(f"{prefix}Accuracy", items):
            row = bootstrap.compare_accuracy({name: values[mask] for name, values in credits.items()})
            report.scores[metric] = row | {CHANCE: Score(100 * float(chance_levels[mask].mean()))}
        subset = [item for item in items if item.pronoun]
        if generate and subset and (language := test_set.target):
            hits = {name: _generate_hits(model, subset, conditions[name], language) for name in conditions}
            for metric, mask in _group_items(f"{prefix}Generated pronoun", subset):
                report.scores[metric] = bootstrap.compare_accuracy(
                    {name: hit[mask] for name, hit in hits.items()}
                )
        if model.context:
            correct = {
                name: np.array([row[item.correct] for item, row in zip(items, rows)])
                for name, rows in scores.items()
            }
            report.scores[prefix + controls.CXMI] = controls.compute_cxmi(correct, bootstrap)
            report.differences.setdefault(WITH_CONTEXT, []).extend(_find_differences(test_set, items, scores))
    if OTHER_DOCUMENT not in report.systems:
        report.notes.append(controls.SINGLE_DOCUMENT_NOTE if model.context else controls.SENTENCE_LEVEL_NOTE)
    return report


def compute_outcomes(model: Model, items: Sequence[Item]) -> tuple[FloatArray, FloatArray]:
    """With the true context, return each item's credit, and a generation hit for each pronoun item."""
    credits = np.array(list(map(compute_credit, items, _score_items(model, items, _get_true_context))))
    subset = [item for item in items if item.pronoun]
    return credits, _generate_hits(model, subset, _get_true_context, get_base_language(model.target))


def check_languages(sets: Iterable[ContrastiveSet], source: str, target: str) -> None:
    languages = (
        get_base_language(normalize_language_code(source)),
        get_base_language(normalize_language_code(target)),
    )
    for test_set in sets:
        if test_set.target and languages != ("en", test_set.target):
            message = f"{test_set.name} tests en to {test_set.target}, not {source} to {target}."
            raise CohesaError(f"{message} Give --from en --to {test_set.target}.")


def compute_credit(item: Item, scores: FloatArray) -> float:
    """Return 1/t if the correct candidate is among t tied best scores, so a constant scorer gets chance."""
    best = scores == scores.max()
    return float(best[item.correct] / best.sum())


def sample_items(items: list[Item], size: int | None) -> list[Item]:
    """Sample at random, because the published sets are sorted or alternate between categories."""
    if size is None or size >= len(items):
        return items
    return [items[index] for index in sorted(Random(SEED).sample(range(len(items)), size))]


def _get_true_context(item: Item, candidate: Sequence[str]) -> Context:
    return Context(item.sources[:-1], candidate[:-1])


def _build_conditions(all_items: Sequence[Item], items: Sequence[Item], has_context: bool) -> Conditions:
    conditions: Conditions = {NO_CONTEXT: lambda item, candidate: Context()}
    if not has_context:
        return conditions
    conditions[WITH_CONTEXT] = _get_true_context
    passages: dict[tuple[str, ...], list[Context]] = {}
    for item in all_items:
        passages.setdefault(item.sources[:-1], []).append(_get_true_context(item, item.reference))
    if len(passages) > 1:
        rng, keys = Random(SEED), list(passages)
        distractors = {}
        for item in items:
            key = next(key for key in rng.sample(keys, 2) if key != item.sources[:-1])
            distractors[item] = rng.choice(passages[key])
        conditions[OTHER_DOCUMENT] = lambda item, _: distractors[item]
    return conditions


def _score_items(model: Model, items: Sequence[Item], condition: Condition) -> list[FloatArray]:
    contexts = (condition(item, candidate) for item in items for candidate in item.candidates)
    pairs = ((item.sources[-1], candidate[-1]) for item in items for candidate in item.candidates)
    ends = np.cumsum([len(item.candidates) for item in items])
    return np.split(controls.score_in_context(model, contexts, pairs), ends[:-1])


def _generate_hits(model: Model, items: Sequence[Item], condition: Condition, language: str) -> FloatArray:
    contexts = [condition(item, item.reference) for item in items]
    outputs = controls.translate_in_context(model, contexts, (item.sources[-1] for item in items))
    cases = ((text, item.pronoun or "", item.reference[-1]) for text, item in zip(outputs, items))
    return np.array([has_pronoun(*case, language) for case in cases], dtype=np.float64)


def _group_items(metric: str, items: Sequence[Item]) -> Iterator[tuple[str, list[bool]]]:
    yield metric, [True] * len(items)
    for category in sorted({item.category for item in items if item.category}):
        yield f"{metric}, {category}", [item.category == category for item in items]
    for distance in sorted({item.distance for item in items if item.distance is not None}):
        name = f"{metric}, distance {distance}" + "+" * (distance == MAX_DISTANCE)
        yield name, [item.distance == distance for item in items]


def _find_differences(
    test_set: ContrastiveSet, items: Sequence[Item], scores: Mapping[str, Sequence[FloatArray]]
) -> list[Difference]:
    """Return the items whose prediction changes with context, by the change in the correct one's margin."""
    differences = []
    numbers = {item: number for number, item in enumerate(test_set.items, 1)}
    for item, *rows in zip(items, scores[NO_CONTEXT], scores[WITH_CONTEXT]):
        baseline, prediction = (item.candidates[row.argmax()][-1] for row in rows)
        if baseline != prediction:
            margins = [row[item.correct] - np.delete(row, item.correct).max() for row in rows]
            inputs = {
                "Context": " ".join(item.reference[:-1]),
                "Source": " ".join(item.sources),
                "Correct": item.reference[-1],
            }
            location, gain = f"{test_set.name}, item {numbers[item]}", float(margins[1] - margins[0])
            differences.append(Difference(location, gain, "nats", inputs, baseline, prediction))
    return sorted(differences, key=lambda difference: -abs(difference.gain))[:MAX_DIFFERENCES]
