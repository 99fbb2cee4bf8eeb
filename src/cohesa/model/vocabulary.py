"""Each model family's vocabulary files, and the tokens that select its language pair."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from cohesa.errors import CohesaError
from cohesa.model.files import ModelFiles
from cohesa.model.tokenizer import SubwordTokenizer
from cohesa.text.languages import declares_other_language, find_closest_language, get_base_language

T5_PROMPTS = {
    ("en", "de"): "translate English to German:",
    ("en", "fr"): "translate English to French:",
    ("en", "ro"): "translate English to Romanian:",
}
# Checkpoints do not store the language codes. Their IDs follow the vocabulary, in this order.
M2M100_LANGUAGES = {
    "m2m100": """
        af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi
        hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns
        oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh
        zu
    """,
    "wmt21": "en ha is ja cs ru zh de",
}


@dataclass(frozen=True)
class LanguagePairTokenizer:
    """The tokenizers and special tokens for one language pair."""

    source: SubwordTokenizer
    target: SubwordTokenizer
    prompt: tuple[int, ...]  # before every source
    start: tuple[int, ...]  # before every target
    end: int


class Vocabulary(ABC):
    source: SubwordTokenizer
    target: SubwordTokenizer

    def __init__(self, files: ModelFiles) -> None:
        config = files.read_json("config.json")
        self.name = files.name
        self.end: int = config["eos_token_id"]
        start = config.get("decoder_start_token_id")
        self.start: int = config["pad_token_id"] if start is None else start

    def get_pair_tokenizer(self, source: str, target: str) -> LanguagePairTokenizer:
        prompt, start = self._get_prefixes(source, target)
        return LanguagePairTokenizer(self.source, self.target, tuple(prompt), (self.start, *start), self.end)

    @abstractmethod
    def _get_prefixes(self, source: str, target: str) -> tuple[list[int], list[int]]:
        """Return the prompt of a source, and the tokens that follow a target's start token."""

    def _build_error(self, source: str, target: str, cause: str) -> CohesaError:
        return CohesaError(f"{self.name} cannot translate {source} to {target}: {cause}. Use another model.")


class T5Vocabulary(Vocabulary):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files)
        name = files.require_file("spiece.model", "tokenizer.json").name
        load = _load_hf_tokenizer if name == "tokenizer.json" else _load_sentencepiece
        self.source = self.target = load(files, name)
        self.prompts = dict(T5_PROMPTS)
        for task, settings in (files.read_json("config.json").get("task_specific_params") or {}).items():
            if match := re.fullmatch(r"translation_(\w+)_to_(\w+)", task):
                self.prompts[match[1], match[2]] = settings["prefix"]

    def _get_prefixes(self, source: str, target: str) -> tuple[list[int], list[int]]:
        prompt = self.prompts.get((get_base_language(source), get_base_language(target)))
        if prompt is None:
            raise self._build_error(source, target, "it supports " + ", ".join(map("-".join, self.prompts)))
        return self.source.encode(prompt), []


class MarianVocabulary(Vocabulary):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files)
        has_settings = files.find_file("tokenizer_config.json")
        self.settings = files.read_json("tokenizer_config.json") if has_settings else {}
        target_file = "target_vocab.json" if self.settings.get("separate_vocabs") else "vocab.json"
        self.source = _load_sentencepiece(files, "source.spm", files.read_json("vocab.json"))
        self.target = _load_sentencepiece(files, "target.spm", files.read_json(target_file))
        self.targets = _find_language_ids(r">>(\w+)<<", self.source)

    def _get_prefixes(self, source: str, target: str) -> tuple[list[int], list[int]]:
        source_code, target_code = self.settings.get("source_lang"), self.settings.get("target_lang")
        tag = find_closest_language(target, self.targets)
        if declares_other_language(source_code, source) or (
            not tag and declares_other_language(target_code, target)
        ):
            raise self._build_error(source, target, f"it translates {source_code} to {target_code}")
        if not tag and len(self.targets) > 1:
            raise self._build_error(source, target, "it supports " + ", ".join(sorted(self.targets)))
        return [self.targets[tag]] if tag else [], []


class MultilingualVocabulary(Vocabulary):
    """M2M100 and NLLB."""

    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files)
        settings = files.read_json("tokenizer_config.json")
        if settings.get("tokenizer_class", "").startswith("Nllb"):
            self.source = self.target = _load_hf_tokenizer(files, "tokenizer.json")
            self.languages = _find_language_ids(r"([a-z]{3}_[A-Z][a-z]{3})", self.source)
        else:
            ids = files.read_json("vocab.json")
            self.source = self.target = _load_sentencepiece(files, "sentencepiece.bpe.model", ids)
            codes = M2M100_LANGUAGES[settings.get("language_codes", "m2m100")].split()
            self.languages = {code: id for id, code in enumerate(codes, len(ids))}

    def _get_prefixes(self, source: str, target: str) -> tuple[list[int], list[int]]:
        source_code, target_code = (
            find_closest_language(source, self.languages),
            find_closest_language(target, self.languages),
        )
        if not source_code or not target_code:
            raise self._build_error(source, target, f"{target if source_code else source} is unsupported")
        return [self.languages[source_code]], [self.languages[target_code]]


def load_vocabulary(files: ModelFiles) -> Vocabulary:
    with files.wrap_read_errors("its vocabulary"):
        family = files.read_json("config.json")["model_type"]
        if family == "t5":
            return T5Vocabulary(files)
        return MarianVocabulary(files) if family == "marian" else MultilingualVocabulary(files)


def _load_sentencepiece(files: ModelFiles, name: str, ids: dict[str, int] | None = None) -> SubwordTokenizer:
    model = SentencePieceProcessor()
    model.load_from_serialized_proto(files.require_file(name).read_bytes())
    ids = ids or {subword: id for id, subword in enumerate(model.id_to_piece(list(range(len(model)))))}
    return SubwordTokenizer(lambda text: model.encode(text, out_type=str), ids)


def _load_hf_tokenizer(files: ModelFiles, name: str) -> SubwordTokenizer:
    model = Tokenizer.from_buffer(files.require_file(name).read_bytes())
    model.no_truncation()
    model.no_padding()
    model.encode_special_tokens = True  # "</s>" in a user's text is text
    return SubwordTokenizer(
        lambda text: model.encode(text, add_special_tokens=False).tokens, model.get_vocab()
    )


def _find_language_ids(pattern: str, tokenizer: SubwordTokenizer) -> dict[str, int]:
    return {
        match[1]: id for subword, id in tokenizer.ids.items() if (match := re.fullmatch(pattern, subword))
    }
