"""Trains several recipes and evaluates them on one test set. A second run on the same directory resumes."""

import hashlib
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError
from tabulate import tabulate

from cohesa.corpus import Corpus
from cohesa.errors import CohesaError
from cohesa.evaluation import contrastive, controls, read_contrastive
from cohesa.evaluation.measures import Evaluator, Settings
from cohesa.evaluation.model import truncate_corpus
from cohesa.evaluation.report import REFERENCE, Row, Score
from cohesa.model.device import choose_device
from cohesa.systems.model import TranslationModel, get_weights_fingerprint, load_model
from cohesa.text.files import write_atomically
from cohesa.training.loop import train
from cohesa.training.recipe import Recipe, read_recipe
from cohesa.translator import Translator

MEASUREMENT_FILE, TABLE_FILE = "measured.json", "comparison.md"
DISCOURSE_MEASURES = ("Pronouns", "Nouns", "Lexical cohesion", "LSA coherence", "Term consistency")

log = logging.getLogger(__name__)


class Measurement(BaseModel):
    signature: str  # hash of the weights and the test data
    parameters: int
    seconds: float
    translations: list[list[str]]
    credits: list[float]
    pronouns: list[float]


class Comparison:
    """Reads every input on construction, so that errors are raised before any training."""

    def __init__(
        self,
        recipes: Mapping[str, Recipe],
        corpus: Path,
        contrastive_sets: Path | None = None,
        *,
        size: int | None = None,
        items: int | None = None,
        align: str | None = None,
        device: str | None = None,
        published_bleu: Mapping[str, float] | None = None,
    ) -> None:
        controls.check_size(size)
        controls.check_size(items)
        self.recipes, self.published_bleu = recipes, published_bleu or {}
        first = next(iter(self.recipes.values())).train[0]
        self.languages = first.source, first.target
        for name, recipe in self.recipes.items():
            if self.languages not in [(data.source, data.target) for data in recipe.train]:
                raise CohesaError(
                    f"{name} does not train {'-'.join(self.languages)}, as the first recipe does."
                )
        self.device, self.corpus_name = choose_device(device), corpus.name
        self.documents = list(truncate_corpus(Corpus(corpus, *self.languages), size))
        self.sources = [[source for source, _ in document] for document in self.documents]
        contrastive_files = read_contrastive(contrastive_sets) if contrastive_sets else []
        contrastive.check_languages(contrastive_files, *self.languages)
        self.items = contrastive.sample_items(
            [item for contrastive_set in contrastive_files for item in contrastive_set.items], items
        )
        self.evaluator = Evaluator(Settings(align=align), *self.languages, alignable=True)

    def run(self, directory: Path) -> str:
        """The table, in Markdown. The first recipe is the baseline."""
        for name, recipe in self.recipes.items():
            train(recipe, directory / name, self.device)
        table = self._format_table({name: self._measure_model(directory / name) for name in self.recipes})
        write_atomically(directory / TABLE_FILE, table.encode())
        return table

    def _measure_model(self, directory: Path) -> Measurement:
        fingerprint = self.sources, self.items, self.device, get_weights_fingerprint(str(directory))
        signature = hashlib.sha256(repr(fingerprint).encode()).hexdigest()
        with suppress(FileNotFoundError, ValidationError):
            if (
                cached := Measurement.model_validate_json((directory / MEASUREMENT_FILE).read_bytes())
            ).signature == signature:
                return cached
        log.info("Measuring %s.", directory.name)
        model = load_model(str(directory.absolute()))
        parameters = sum(
            parameter.numel() for parameter in TranslationModel(model.config).parameters()
        )  # before LoRA is merged
        translator = Translator(
            *self.languages, model, model.config.context, plain=True, device=str(self.device)
        )
        credits, pronouns = contrastive.compute_outcomes(translator, self.items)
        translator.translate_documents([["A first call.", "It loads the kernels."]])
        start = time.perf_counter()
        translations = translator.translate_documents(self.sources)
        measured = Measurement(
            signature=signature,
            parameters=parameters,
            seconds=time.perf_counter() - start,
            translations=translations,
            credits=credits.tolist(),
            pronouns=pronouns.tolist(),
        )
        write_atomically(directory / MEASUREMENT_FILE, measured.model_dump_json().encode())
        return measured

    def _format_table(self, systems: Mapping[str, Measurement]) -> str:
        references = [[target for _, target in document] for document in self.documents]
        translations = {name: measurement.translations for name, measurement in systems.items()}
        report = self.evaluator.build_report([references], translations, self.sources)
        baseline, accuracy = next(iter(systems.values())), self.evaluator.bootstrap.compare_accuracy
        bleu, terms = report.scores["BLEU"], report.scores.get("Term consistency", {})
        percentages: dict[str, Row] = {}
        if baseline.credits:
            percentages["Contrastive"] = accuracy(
                {name: np.array(measurement.credits) for name, measurement in systems.items()}
            )
        if baseline.pronouns:
            percentages["Generated pronoun"] = accuracy(
                {name: np.array(measurement.pronouns) for name, measurement in systems.items()}
            )
        percentages |= {
            measure: row for measure, row in report.scores.items() if measure.startswith(DISCOURSE_MEASURES)
        }
        published = {name: f"{value:.2f}" for name, value in self.published_bleu.items()}
        rows = [
            {
                "System": "`" + name.replace("`", "'").replace("|", r"\|") + "`",
                "Added parameters": f"{measurement.parameters - baseline.parameters:,}",
                **({"Published BLEU": published.get(name, "")} if published else {}),
                "BLEU": _format_score(bleu[name], 2),
                "p": "" if bleu[name].p is None else f"{bleu[name].p:.3f}",
                **{measure: _format_score(row.get(name), 1) for measure, row in percentages.items()},
                "Sentences/s": f"{sum(map(len, self.sources)) / measurement.seconds:.1f}",
            }
            for name, measurement in systems.items()
        ]
        notes = [
            f"{self.corpus_name}: {report.title}, and {len(self.items)} contrastive items.",
            f"Decoded with --plain and beam 4 on {self.device}. BLEU: {report.signatures['BLEU']}.".replace(
                "|", " "
            ),
            "p is one-sided: that BLEU is no higher than in the first row. Stars mark .05, .01 and .001.",
            f"The references' term consistency is {terms[REFERENCE].value:.1f}."
            if REFERENCE in terms
            else "",
        ]
        return (
            tabulate(rows, "keys", "github", disable_numparse=True) + "\n\n" + " ".join(notes).strip() + "\n"
        )


def read_recipes(paths: Sequence[Path]) -> dict[str, Recipe]:
    """By the stem of each file's name."""
    recipes: dict[str, Recipe] = {}
    for path in paths:
        if path.stem in (*recipes, REFERENCE, TABLE_FILE):
            raise CohesaError(f"{path} would make a second row or file called {path.stem}. Rename it.")
        recipes[path.stem] = read_recipe(path, {})
    return recipes


def _format_score(score: Score | None, digits: int) -> str:
    return f"{score.value:.{digits}f}" + score.stars.replace("*", r"\*") if score else ""
