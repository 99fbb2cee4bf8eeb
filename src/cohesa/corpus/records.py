"""Records with named fields: CSV with a header, JSON Lines, and JSON."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from cohesa.corpus.cells import read_cells
from cohesa.corpus.rows import LineError, Row, match_label, read_lines
from cohesa.errors import CohesaError
from cohesa.text.files import MAX_FILE_BYTES, open_text
from cohesa.text.lines import unwrap_lines

_DOC_IDS = ("doc_id", "docid", "document_id", "doc", "document", "talk_id", "conversation_id", "dialogue_id")
_SOURCE = ("source", "src", "source_text", "source_segment")
_TARGET = ("target", "reference", "tgt", "trg", "ref", "target_text", "target_segment", "pe_segment")
_SOURCE_LANGUAGE = ("source_language", "source_lang", "src_lang")
_TARGET_LANGUAGE = ("target_language", "target_lang", "tgt_lang")


class RecordError(Exception):
    """An invalid record. The reader adds the location."""


class _Fields(NamedTuple):
    document: str | None
    source: str | None
    target: str | None
    source_language: str | None = None
    target_language: str | None = None


@lru_cache(maxsize=1024)
def _match_fields(names: tuple[str, ...], source: str, target: str) -> _Fields:
    by_key = {name.strip().lower().replace(" ", "_"): name for name in names}

    def find_field(choices: Iterable[str | None]) -> str | None:
        return next((by_key[choice] for choice in choices if choice in by_key), None)

    left, right = (find_field([match_label(code, tuple(by_key))]) for code in (source, target))
    if left and right:
        return _Fields(find_field(_DOC_IDS), left, right)
    return _Fields(*map(find_field, (_DOC_IDS, _SOURCE, _TARGET, _SOURCE_LANGUAGE, _TARGET_LANGUAGE)))


def detect_delimiter(line: str, source: str, target: str) -> str | None:
    """Return the delimiter with which `line` is a header that names both sides, if any."""
    for delimiter in ",;\t":
        names = tuple(name.strip('"\r') for name in line.split(delimiter)[:100])
        fields = _match_fields(names, source, target)
        if fields.source and fields.target:
            return delimiter
    return None


def read_table(path: Path, source: str, target: str, delimiter: str) -> Iterator[Row]:
    header: list[str] = []
    for line, cells in read_cells(path, delimiter):
        if not any(map(str.strip, cells)):
            continue
        try:
            if not header:
                header = cells
            elif len(cells) < len(header) or any(map(str.strip, cells[len(header) :])):
                raise RecordError(f"{len(cells)} fields under a header of {len(header)}. Check delimiters")
            else:
                yield from _record_to_rows(dict(zip(header, map(str.strip, cells))), line, source, target)
        except RecordError as error:
            raise LineError(path, line, f"{error}.") from error


def read_json_lines(path: Path, source: str, target: str) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip():
                yield from _record_to_rows(_parse_json(line.rstrip(), path, number), number, source, target)
        except RecordError as error:
            raise LineError(path, number, f"{error}.") from error


def read_json_text(path: Path, size_hint: str) -> str:
    with open_text(path) as file:
        text = file.read(MAX_FILE_BYTES + 1)
    if len(text) > MAX_FILE_BYTES:
        raise CohesaError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB. {size_hint}")
    return text


def read_json(path: Path, source: str, target: str) -> Iterator[Row]:
    """Read a list of records, or an object that maps each dialogue's name to its turns."""
    data = _parse_json(read_json_text(path, "Convert it to JSON Lines."), path, 1)
    groups = data if isinstance(data, dict) else {None: data}
    for name, records in groups.items():
        location = f"{path}" if name is None else f"{path}, dialogue {name!r}"
        if not isinstance(records, list):
            raise CohesaError(f"{location}: not a list. Write a list of objects with a source and a target.")
        for number, record in enumerate(records, 1):
            try:
                for key, left, right in _record_to_rows(record, number, source, target):
                    if name is not None and _is_reversed(record, source, target):
                        left, right = right, left
                    yield key if name is None else name, left, right
            except RecordError as error:
                raise CohesaError(f"{location}, record {number}: {error}.") from error


def _is_reversed(turn: dict[str, Any], source: str, target: str) -> bool:
    """WMT chat JSON has no language fields: the agent writes English, the customer the other language."""
    fields = _match_fields(tuple(turn), source, target)
    speaker = str(turn.get("speaker")).strip().lower()
    if speaker not in ("agent", "customer") or fields.source != "source" or fields.source_language:
        return False
    english = match_label("en", (source, target))
    if not english:
        raise RecordError("in chat JSON the agent writes English. Choose English as the source or target")
    return (speaker == "agent") != (english == source)


def _parse_json(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise LineError(path, line, f"not JSON ({getattr(error, 'msg', error)}). Repair it.") from error


def _record_to_rows(record: object, number: int, source: str, target: str) -> Iterator[Row]:
    """Yield one pair, or a whole document if both sides of `record` are lists."""
    if not isinstance(record, dict):
        raise RecordError("not an object. Write an object with a source and a target")
    if isinstance(record.get("translation"), dict):
        record = record | record["translation"]
    fields = _match_fields(tuple(record), source, target)
    if not (fields.source and fields.target):
        raise RecordError(f"no pair of sentences. Use the fields source and target, or {source} and {target}")
    key, lefts, rights = record.get(fields.document), record[fields.source], record[fields.target]
    if fields.document and key in ("", None):
        raise RecordError(f"{fields.document.strip()} is empty. Give every row the id of its document")
    if isinstance(lefts, list) and isinstance(rights, list):
        key = number
        if len(lefts) != len(rights):
            raise RecordError(f"{len(lefts)} source and {len(rights)} target sentences. Align them")
    else:
        lefts, rights = [lefts], [rights]
    if fields.source_language and fields.target_language:
        declared = str(record[fields.source_language]).strip(), str(record[fields.target_language]).strip()
        matched = match_label(source, declared), match_label(target, declared)
        if matched == declared[::-1]:
            lefts, rights = rights, lefts
        elif matched != declared:
            yield from ((key, None, None) for _ in lefts)
            return
    for left, right in zip(lefts, rights):
        yield key, _parse_sentence(left), _parse_sentence(right)


def _parse_sentence(value: object) -> str:
    if not isinstance(value, str | None):
        raise RecordError("a side is not text. Write two strings, or two lists of strings")
    try:
        return unwrap_lines(value or "").encode().decode()
    except UnicodeError as error:  # JSON can encode a lone surrogate, which tokenizers reject.
        raise RecordError("a \\u escape is a lone surrogate. Remove it") from error
