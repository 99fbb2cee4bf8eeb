"""The served language pairs. All are loaded at startup, so a request never downloads a model."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from babel import Locale
from simplemma import in_target_language
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from cohesa.errors import CohesaError
from cohesa.language.formality import supports_formality
from cohesa.model.files import ModelFiles
from cohesa.model.vocabulary import MarianVocabulary, T5Vocabulary, load_vocabulary
from cohesa.systems.model import DEFAULT_SIZE, SHIPPED_PAIRS, SIZES, read_config
from cohesa.text.languages import (
    declares_other_language,
    find_closest_language,
    get_base_language,
    normalize_language_code,
)
from cohesa.translator import Translator

DETECTION_LENGTH = 2000  # characters used for language detection


class TranslatorRegistry:
    def __init__(self, translators: Iterable[Translator]) -> None:
        self.pairs = {(translator.source, translator.target): translator for translator in translators}
        self.sources = list(dict.fromkeys(source for source, _ in self.pairs))
        self.targets = list(dict.fromkeys(target for _, target in self.pairs))
        self.codes = list(dict.fromkeys(self.sources + self.targets))

    @classmethod
    def load(
        cls,
        model: str | None = None,
        sources: Sequence[str] = (),
        targets: Sequence[str] = (),
        **options: Any,
    ) -> Self:
        """Load all `sources` × `targets`; without `targets`, the pairs that `model` declares."""
        sources = list(map(normalize_language_code, sources))
        if targets:
            pairs = [
                (source, normalize_language_code(target))
                for source in sources or ["en"]
                for target in targets
            ]
        else:
            model_pairs = _read_model_pairs(model or DEFAULT_SIZE)
            pairs = [pair for pair in model_pairs if not sources or pair[0] in sources]
        if not (pairs := [(source, target) for source, target in dict.fromkeys(pairs) if source != target]):
            raise CohesaError("There are no language pairs to serve. Name them with --from and --to.")
        return cls(Translator(*pair, model, progress=False, **options) for pair in pairs)

    def select(self, source: str | None, target: str, text: str | None = None) -> Translator:
        """If `source` is None or "auto", detect it from `text` among the served source languages."""
        source_code = None if source is None or source.lower() == "auto" else normalize_language_code(source)
        served_target = find_closest_language(normalize_language_code(target), self.targets)
        candidates = [code for code, pair_target in self.pairs if pair_target == served_target]
        if source_code:
            candidates = [
                code for code in candidates if code == find_closest_language(source_code, self.sources)
            ]
        if not served_target or not candidates:
            choices = ", ".join(map(" to ".join, self.pairs))
            raise CohesaError(f"{source_code or 'auto'} to {target} is not supported. Use one of: {choices}.")
        if len(candidates) > 1:
            ratios = {code: get_dictionary_ratio(text or "", code) for code in candidates}
            candidates = [code for code, ratio in ratios.items() if ratio == max(ratios.values())]
        if len(candidates) > 1:
            raise CohesaError(f"The source language could be {' or '.join(candidates)}. Specify it.")
        return self.pairs[candidates[0], served_target]

    def supports_formality(self, target: str) -> bool:
        return any(has_formality(self.pairs[pair]) for pair in self.pairs if pair[1] == target)


def get_dictionary_ratio(text: str, code: str) -> float:
    """Return the ratio of the words of `text` that are in the dictionary of language `code`."""
    language = get_base_language(code)
    return in_target_language(text[:DETECTION_LENGTH], language) if language in SUPPORTED_LANGUAGES else 0.0


def has_formality(translator: Translator) -> bool:
    return supports_formality(get_base_language(translator.source), get_base_language(translator.target))


def get_english_name(code: str) -> str:
    return Locale("en").languages.get(get_base_language(code), code)


def _read_model_pairs(name: str) -> list[tuple[str, str]]:
    """Read no weights. Return [] for a multilingual model, since each served pair loads a copy of it."""
    if name in SIZES:
        return SHIPPED_PAIRS
    config = read_config(name)
    if config.pairs:
        return config.pairs
    vocabulary = load_vocabulary(ModelFiles(config.base))
    if isinstance(vocabulary, T5Vocabulary):
        return list(vocabulary.prompts)
    if isinstance(vocabulary, MarianVocabulary):
        source, target = (vocabulary.settings.get(f"{side}_lang", "") for side in ("source", "target"))
        if declares_other_language(source, target) and declares_other_language(
            target, source
        ):  # Neither is a group of languages.
            return [(source, target)]
    return []
