"""Coreference readers for CoreNLP JSON, and for CoNLL-U with CorefUD `Entity` brackets."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple

from cohesa.errors import CohesaError
from cohesa.text.files import open_text

SUFFIXES = (".conll", ".conllu", ".json", ".jsonl")
_HEAD_CHARS = 1000
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_TREEBANK_BRACKET = re.compile(r"-[LR][RSC]B-")
_SPACE = re.compile(r"\s*")
_ID = re.compile(r"(\d{1,9})(?:-(\d{1,9})|(\.\d+))?")
_ENTITY = re.compile(r"(?:^|\|)Entity=([^|]*)")
_BRACKET = re.compile(r"(\()?([^()]+)(\))?")


class Annotated(NamedTuple):
    """One document. Offsets count alphanumeric characters only, so they are independent of tokenization.

    Its repr is hashed into `Linker.fingerprint`: renaming the class or a field invalidates checkpoints.
    """

    sentences: list[str]
    mentions: list[tuple[int, int, str]]  # start, end, chain


def keep_alphanumeric(text: str) -> str:
    return _NON_ALPHANUMERIC.sub("", unicodedata.normalize("NFC", text))


def read_annotations(path: Path) -> Iterator[Annotated]:
    with open_text(path) as file:
        is_json = file.read(_HEAD_CHARS).lstrip().startswith(("{", "["))
    with open_text(path) as file:
        yield from _read_corenlp(file.read(), path) if is_json else _read_conllu(file, path)


def _normalize_token(token: str) -> str:
    return "" if _TREEBANK_BRACKET.fullmatch(token) else keep_alphanumeric(token)


def _read_corenlp(text: str, path: Path) -> Iterator[Annotated]:
    """Parse one JSON document, a list of documents, or concatenated documents."""
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and (start := space.end()) < len(text):
        try:
            value, position = decoder.raw_decode(text, start)
            yield from map(_parse_corenlp_document, value if isinstance(value, list) else [value])
        except json.JSONDecodeError as error:
            raise CohesaError(f"{path}, line {error.lineno}: {error.msg}. Export the JSON again.") from error
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
            line = text.count("\n", 0, start) + 1
            raise CohesaError(
                f"{path}, line {line}: expected CoreNLP's sentences and corefs keys. "
                "Run CoreNLP with its coref annotator and -outputFormat json."
            ) from error


def _parse_corenlp_document(document: Any) -> Annotated:
    sentences, bounds, length = [], {}, 0
    for number, sentence in enumerate(document["sentences"], 1):
        words = [_normalize_token(token.get("originalText") or token["word"]) for token in sentence["tokens"]]
        bounds[number] = dict(enumerate(accumulate(map(len, words), initial=length), 1))
        sentences.append("".join(words))
        length += len(sentences[-1])
    mentions = []
    for chain_id, entries in document["corefs"].items():
        for entry in entries:
            start, end = (bounds[entry["sentNum"]][entry[key]] for key in ("startIndex", "endIndex"))
            mentions += [(start, end, chain_id)] if start < end else []
    return Annotated(sentences, mentions)


def _read_conllu(lines: Iterable[str], path: Path) -> Iterator[Annotated]:
    document = Annotated([], [])
    words: list[str] = []
    open_mentions: dict[str, list[tuple[int, int]]] = defaultdict(list)  # chain ID -> (offset, line)
    start = end = range_end = 0
    for number, line in enumerate(chain(lines, ["# newdoc"]), 1):
        fields = line.strip().split("\t")
        if not fields[0] or fields[0].startswith("#"):
            if words:
                document.sentences.append("".join(words))
            words, range_end = [], 0
            if re.match(r"#\s*newdoc\b", fields[0]):
                if unclosed := [line for stack in open_mentions.values() for _, line in stack]:
                    raise CohesaError(f"{path}, line {min(unclosed)}: unclosed mention. Close its bracket.")
                if document.sentences:
                    yield document
                document, start, end = Annotated([], []), 0, 0
            continue
        if len(fields) != 10 or not (index := _ID.fullmatch(fields[0])):
            raise CohesaError(f"{path}, line {number}: invalid CoNLL-U. Give ten columns, or CoreNLP JSON.")
        # The words of a multiword token share its span. An empty node has an empty span.
        if index[3]:
            start = end
        elif int(index[1]) > range_end:
            words.append(_normalize_token(fields[1]))
            start, end, range_end = end, end + len(words[-1]), int(index[2] or 0)
        entity = _ENTITY.search(fields[9])
        for opens, label, closes in _BRACKET.findall(entity[1]) if entity else ():
            chain_id = re.split(r"[-\[]", label)[0]  # Drop attributes and the subspan index.
            if opens:
                open_mentions[chain_id].append((start, number))
            if closes and not open_mentions[chain_id]:
                raise CohesaError(f"{path}, line {number}: mention {chain_id!r} is not open. Add its `(`.")
            if closes and (mention_start := open_mentions[chain_id].pop()[0]) < end:
                document.mentions.append((mention_start, end, chain_id))
