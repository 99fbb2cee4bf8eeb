"""Optional word aligner: SimAlign's argmax matching over the states of a multilingual encoder."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import chain

from tqdm import tqdm

from cohesa.cohesion.words import get_token_texts, split_tokens
from cohesa.errors import CohesaError, summarize_error
from cohesa.evaluation.aligned import AlignedPair
from cohesa.evaluation.discourse import Alignments, Documents
from cohesa.evaluation.words import normalize_text

LAYER = 8  # SimAlign's default
MAX_TOKENS = 512  # subword tokens; some tokenizers do not declare their encoder's limit


class Aligner:
    def __init__(self, model: str) -> None:
        try:
            import simalign
            import torch
            import transformers
        except ModuleNotFoundError as error:
            raise CohesaError(f"--align needs {error.name}. Run `pip install 'cohesa[align]'`.") from error
        logging.getLogger("simalign.simalign").setLevel(logging.WARNING)
        transformers.logging.set_verbosity_error()  # It warns about the unused prediction head.
        transformers.logging.disable_progress_bar()
        device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._aligner = simalign.SentenceAligner(model, matching_methods="a", device=device, layer=LAYER)
            self._aligner.get_word_aligns(["trial"], ["trial"])
        except (OSError, ValueError, KeyError) as error:
            raise CohesaError(
                f"Cannot align with {model}: {summarize_error(error)}. Give --align a multilingual BERT."
            ) from error
        with suppress(AttributeError):  # In a BERT-like encoder, drop the layers above LAYER.
            del self._aligner.embed_loader.emb_model.encoder.layer[LAYER:]
        self._tokenizer = self._aligner.embed_loader.tokenizer
        self._tokenizer.model_max_length = min(self._tokenizer.model_max_length, MAX_TOKENS)
        self.signature = f"simalign|argmax|model:{model}|layer:{LAYER}"

    def align(self, sources: Documents, systems: Mapping[str, Documents]) -> Alignments:
        align = cache(self._align_sentence)  # Systems often produce the same sentence.
        total = len(systems) * len(list(chain(*sources)))
        alignments: dict[str, list[list[AlignedPair]]] = {name: [] for name in systems}
        with tqdm(total=total, unit=" alignments", delay=1, leave=False, disable=None) as bar:
            for name, documents in systems.items():
                for source, document in zip(sources, documents):
                    alignments[name].append(list(map(align, source, document)))
                    bar.update(len(source))
        return alignments

    def _align_sentence(self, source: str, target: str) -> AlignedPair:
        """Words beyond the encoder's length limit stay unaligned."""
        sides = [get_token_texts(split_tokens(normalize_text(text))) for text in (source, target)]
        has_tokens = all(self._tokenizer.tokenize(" ".join(words)) for words in sides)
        links = self._aligner.get_word_aligns(*sides)["inter"] if has_tokens else []
        return AlignedPair(sides[0], sides[1], links)
