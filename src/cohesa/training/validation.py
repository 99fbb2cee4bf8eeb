"""Validation on the dev corpora: the loss, and the BLEU of generated documents."""

from itertools import chain

import torch
from sacrebleu import BLEU

from cohesa.backends.native.input_builder import InputBuilder
from cohesa.corpus import ParallelDocument
from cohesa.systems.model import TranslationModel
from cohesa.text.languages import get_base_language
from cohesa.training.preparation import open_corpus
from cohesa.training.recipe import CorpusConfig, Recipe
from cohesa.translator import Translator


class Validation:
    def __init__(self, recipe: Recipe, model: TranslationModel, device: torch.device) -> None:
        self.model, self.device = model, device
        self.corpora = [(data, _read_first_sentences(data, recipe.dev_sentences)) for data in recipe.dev]
        for data in recipe.dev:
            model.get_pair_tokenizer(data.source, data.target)  # fails now, not after hours of training

    def __call__(self) -> dict[str, float]:
        """Means over the corpora. The loss is per token, given the reference context."""
        if not self.corpora:
            return {}
        losses, scores = zip(*(self._evaluate_corpus(*corpus) for corpus in self.corpora))
        return {"loss": sum(losses) / len(losses), "bleu": sum(scores) / len(scores)}

    def _evaluate_corpus(self, data: CorpusConfig, documents: list[ParallelDocument]) -> tuple[float, float]:
        frozen_model = self.model.create_frozen_copy()
        windows, device = InputBuilder(frozen_model, data.source, data.target), str(self.device)
        translator = Translator(
            data.source, data.target, frozen_model, windows.context_size, plain=True, device=device
        )
        context_size = windows.source_context_size
        passages = [
            document[max(0, end - context_size) : end + 1]
            for document in documents
            for end in range(len(document))
        ]
        passages = [
            passage
            for passage in passages
            if windows.fits_max_length(windows.build_example(*passage[-1], ()))
        ]
        log_probability = sum(
            translator.score(([s for s, _ in passage], [t for _, t in passage]) for passage in passages)
        )
        token_count = sum(len(windows.build_example(*passage[-1], ()).target) for passage in passages)
        translations = translator.translate_documents(
            [[source for source, _ in document] for document in documents]
        )
        references = [target for document in documents for _, target in document]
        bleu = BLEU(tokenize={"zh": "zh", "ja": "char"}.get(get_base_language(data.target)), force=True)
        return -log_probability / max(token_count, 1), bleu.corpus_score(
            list(chain(*translations)), [references]
        ).score


def _read_first_sentences(data: CorpusConfig, sentence_count: int) -> list[ParallelDocument]:
    documents = []
    for document in open_corpus(data):  # to the end, to raise any data error
        if sentence_count > 0:
            documents.append(document[:sentence_count])
        sentence_count -= len(document)
    return documents
