"""Tokenizes and links a corpus once, into cached arrays that training memory-maps."""

import hashlib
import json
import logging
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from cohesa.backends.native.input_builder import InputBuilder, has_cue
from cohesa.corpus import Corpus, ParallelDocument
from cohesa.systems.registry import get_system
from cohesa.text.files import get_cache_directory
from cohesa.training.recipe import CorpusConfig, Recipe

if TYPE_CHECKING:
    from cohesa.cohesion.links import Link, Word

ARRAYS = {
    "source": np.int32,
    "target": np.int32,
    "links": np.int32,  # a token of the sentence, a sentence distance, and a token there
    "ends": np.int64,  # for each sentence: its end offset in those three, and its index in its document
    "usable": np.int64,  # the sentences to train on
    "needy": np.int64,  # those of them that probably need their context
}
LAYOUT_VERSION = "0.1.0"  # Checkpoints store the digest, so changing this prevents resuming.
SKIPPED_FILE = "skipped.json"

LinkedDocuments = Iterable[tuple[ParallelDocument, Sequence[Sequence["Link"]]]]

log = logging.getLogger(__name__)


def open_corpus(data: CorpusConfig) -> Corpus:
    return Corpus(data.path, data.source, data.target, target_path=data.target_path, index=data.index)


def prepare_corpus(data: CorpusConfig, recipe: Recipe, windows: InputBuilder) -> Path:
    """The cache directory with `ARRAYS`, named by a digest of their dependencies."""
    corpus = open_corpus(data)
    documents: LinkedDocuments = ((document, [[]] * len(document)) for document in corpus)
    direction = windows.tokenizer
    dependencies: list[object] = [
        LAYOUT_VERSION,
        data.source,
        data.target,
        direction.source.ids,
        direction.target.ids,
    ]
    dependencies += [direction.prompt, windows.max_positions, recipe.context_words, _needs_context(recipe)]
    if recipe.cued:
        dependencies.append("cued")
    if recipe.max_sentence_length:
        dependencies.append(recipe.max_sentence_length)
    if recipe.uses_links:
        from cohesa.training import linking  # slow to import

        kinds = "lexical" in recipe.links, "grammatical" in recipe.links
        settings = linking.LinkerSettings(
            data.source, *kinds, recipe.wordnet_depth, recipe.wordnet, data.chains
        )
        linker = linking.get_linker(settings)
        log.info("Links in %s: %s.", data.path.name, ", ".join(linker.kinds) or "none")
        dependencies += [linker.fingerprint, recipe.context]
        documents = linking.link_documents(corpus, settings, recipe.context)
    for path in corpus.files:
        with path.open("rb") as file:
            dependencies.append(hashlib.file_digest(file, "sha256").hexdigest())

    directory = (
        get_cache_directory() / "corpora" / hashlib.sha256(repr(dependencies).encode()).hexdigest()[:24]
    )
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent) as temporary:
            _write_arrays(Path(temporary), _build_rows(documents, recipe, windows, corpus), data.path.name)
            (Path(temporary) / SKIPPED_FILE).write_text(json.dumps(corpus.skipped))
            with suppress(OSError):  # Another process was faster.
                Path(temporary).rename(directory)
    for reason, count in json.loads((directory / SKIPPED_FILE).read_text()).items():
        log.warning("%s: skipped %d pairs for %s.", data.path.name, count, reason)
    return directory


def build_token_links(
    links: Iterable["Link"], spans: Sequence[Sequence[tuple[int, int]]]
) -> list[tuple[int, int, int]]:
    """Joins each subword of a word to each subword of the earlier one. `spans` are those of each sentence."""

    def find_tokens(word: "Word") -> list[int]:
        return [
            index
            for index, (start, end) in enumerate(spans[word.sentence])
            if start < word.end and word.start < end
        ]

    products = (
        product(find_tokens(word), [word.sentence - earlier.sentence], find_tokens(earlier))
        for word, earlier, _ in links
    )
    return sorted({triple for triples in products for triple in triples})


def _needs_context(recipe: Recipe) -> bool:
    """If only a system's own weights learn, a sentence without context teaches nothing."""
    return recipe.base_is_frozen and not get_system(recipe.system).trains_without_context


def _build_rows(
    documents: LinkedDocuments, recipe: Recipe, windows: InputBuilder, corpus: Corpus
) -> Iterator[dict[str, Sequence[int]]]:
    """What each sentence adds to each array."""
    tokenizers, context_words = windows.tokenizer, set(recipe.context_words)
    ends, sentence_index, max_length = [0, 0, 0], 0, recipe.max_sentence_length
    for document, links in documents:
        spans = []
        for document_index, ((source_text, target_text), sentence_links) in enumerate(zip(document, links)):
            source = tokenizers.source.encode(unicodedata.normalize("NFC", source_text))
            target = tokenizers.target.encode(unicodedata.normalize("NFC", target_text))
            spans.append(tokenizers.source.find_token_spans(source_text, source) if recipe.uses_links else [])
            link_values = [value for triple in build_token_links(sentence_links, spans) for value in triple]
            ends = [end + len(added) for end, added in zip(ends, (source, target, link_values))]
            row = {"source": source, "target": target, "links": link_values, "ends": [*ends, document_index]}
            if not windows.fits_max_length(windows.build_example_from_tokens(source, target, ())):
                corpus.skipped[f"over {windows.max_positions // 2} tokens"] += 1
            elif max_length and max(len(source), len(target)) > max_length:
                corpus.skipped[f"over {max_length} tokens"] += 1
            elif (document_index or not _needs_context(recipe)) and windows.needs_context(source_text):
                row["usable"] = [sentence_index]
                if document_index and has_cue(source_text, context_words):
                    row["needy"] = [sentence_index]
            yield {**row}
            sentence_index += 1


def _write_arrays(directory: Path, rows: Iterable[dict[str, Sequence[int]]], name: str) -> None:
    with ExitStack() as stack:
        files = {array: stack.enter_context((directory / array).open("wb")) for array in ARRAYS}
        for row in tqdm(rows, f"Preparing {name}", unit=" pairs", delay=1, leave=False, disable=None):
            for array, values in row.items():
                files[array].write(np.array(values, ARRAYS[array]).tobytes())
