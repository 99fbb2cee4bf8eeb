"""Readers for contrastive test sets in their published formats."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import regex

from cohesa.corpus.boundaries import DocumentIndex
from cohesa.corpus.file_names import normalize_name
from cohesa.corpus.records import read_json_text
from cohesa.corpus.rows import LineError, read_head, read_stripped_lines, trim_trailing_blanks
from cohesa.errors import CohesaError
from cohesa.evaluation.pronouns import wanted_pronoun

MAX_DISTANCE = 4  # Larger distances are clamped to this, as in ContraPro's table.
_REEXTRACT = "Extract the set again."
_LAYOUTS = "ContraPro, DiscEvalMT, the large English-French pronoun set or Voita's JSON"
# Target suffix -> suffixes of the source, source context and target context files.
_SUFFIXES = {
    ".text.de": (".text.en", ".context.en", ".context.de"),
    ".current.trg": (".current.src", ".context.src", ".context.trg"),
    ".current.fr": (".current.en", ".prev.en", ".prev.fr"),
}


@dataclass(frozen=True)
class Item:
    sources: tuple[str, ...]  # the context, then the sentence
    candidates: tuple[tuple[str, ...], ...]  # each with its own context
    correct: int = 0
    category: str | None = None
    distance: int | None = None  # to the antecedent, in sentences
    pronoun: str | None = None  # expected in the translation

    @property
    def reference(self) -> tuple[str, ...]:
        return self.candidates[self.correct]


@dataclass(frozen=True)
class ContrastiveSet:
    name: str
    target: str | None  # The source is English. None if the target language cannot be inferred.
    items: list[Item]


def read_contrastive(path: str | os.PathLike[str]) -> list[ContrastiveSet]:
    """Read the sets in the directory `path`, or the set that the file `path` belongs to."""
    path = Path(path)
    if not path.exists():
        raise CohesaError(f"Cannot read {path}: there is no such file or directory. Check the path.")
    directory = path if path.is_dir() else path.parent
    files = {normalize_name(file): file for file in sorted(directory.iterdir())}
    json_files = [file for name, file in files.items() if name.endswith(".json") and file.is_file()]
    heads = {file: read_head(file) for file in json_files}
    selected = [file for file in heads if path.is_dir() or file == path]
    sets = [_read_json_set(file) for file in selected if re.search(r'"(true_ind|incorrect)"', heads[file])]
    metadata = [file for file, head in heads.items() if '"contrastive"' in head]
    for name in files if not sets else ():
        stem, suffix = re.match(r"(?s)(.*?)(\.[^.]*\.[^.]*|)$", name).groups()  # type: ignore[union-attr]
        is_selected = path.is_dir() or path in metadata or normalize_name(path).startswith(f"{stem}.")
        if suffix in _SUFFIXES and is_selected:
            sets.append(_read_text_set(files, stem, suffix, [path] if path in metadata else metadata))
    if not sets:
        raise CohesaError(
            f"{path} lacks the text and context files. Extract them beside it with the set's own script."
            if path in metadata or (metadata and path.is_dir())
            else f"{path} holds no contrastive set in a known layout. Give {_LAYOUTS}."
        )
    return sets


def _read_json_set(path: Path) -> ContrastiveSet:
    data, items = _load_json(path), []
    try:
        for item in _parse_discevalmt(data) if isinstance(data, dict) else _parse_voita(data):
            items.append(_validate_item(item))
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        causes = {KeyError: f"{error} is missing", ValueError: str(error)}
        cause = causes.get(type(error), "a field has the wrong type")
        raise CohesaError(f"{path}, item {len(items) + 1}: {cause}. Give the published layout.") from error
    is_russian = any(regex.search(r"\p{Cyrillic}", item.reference[-1]) for item in items)
    target = "fr" if isinstance(data, dict) else "ru" if is_russian else None
    return ContrastiveSet(normalize_name(path).removesuffix(".json"), target, items)


def _parse_voita(data: list[Any]) -> Iterator[Item]:
    for entry in data:
        windows = [entry["src"], *entry["dst"]]
        sources, *candidates = (tuple(map(str.strip, window.split("_eos"))) for window in windows)
        correct, distance = entry["true_ind"], _parse_distance(entry.get("ctx_dist"))
        yield Item(sources, tuple(candidates), correct, distance=distance)


def _parse_discevalmt(data: dict[str, Any]) -> Iterator[Item]:
    for block in data.values():
        for example in block.get("examples") or [{"src": block["src"], "trg": trg} for trg in block["trg"]]:
            targets = example["trg"]
            candidates = tuple(targets.get("correct") or targets["semi-correct"]), tuple(targets["incorrect"])
            category = targets.get("type", block.get("type"))
            yield Item(tuple(example["src"]), candidates, category=category and str(category))


def _validate_item(item: Item) -> Item:
    count = len(item.candidates)
    if count < 2 or type(item.correct) is not int or item.correct not in range(count):
        raise ValueError("it needs two or more candidates, one of them marked as correct")
    for window in item.sources, *item.candidates:
        if not (0 < len(window) == len(item.sources) and all(isinstance(text, str) for text in window)):
            raise ValueError("its source and candidates must have the same number of sentences")
    return item


def _read_text_set(files: dict[str, Path], stem: str, suffix: str, metadata: list[Path]) -> ContrastiveSet:
    """The files have one line per candidate, the correct one first, and N context lines per candidate."""
    path = files[stem + suffix]
    targets = trim_trailing_blanks(read_stripped_lines(path))
    if not targets:
        raise CohesaError(f"{path} has no sentences. Check the file.")
    sources, source_context, target_context = (
        _read_groups(_find_file(files, stem, other, path), len(targets), path) for other in _SUFFIXES[suffix]
    )
    if len(sources[0]) != 1 or len(source_context[0]) != len(target_context[0]):
        raise CohesaError(f"The two sides of {path.with_name(stem)} differ in length. {_REEXTRACT}")
    language = "de" if suffix == ".text.de" else "fr"
    entries = _read_item_sizes(path, len(targets), language, metadata, files.get("sentence_groups.txt"))
    items, end = [], 0
    for size, distance in entries:
        start, end = end, end + size
        windows = {source_context[row] + sources[row] for row in range(start, end)}
        if len(windows) > 1 or size < 2:
            message = "an item's lines must be two or more, with one source and context."
            raise LineError(path, start + 1, f"{message} {_REEXTRACT}")
        candidates = tuple((*target_context[row], targets[row]) for row in range(start, end))
        item = Item(windows.pop(), candidates, distance=distance)
        if suffix != ".current.fr":  # DiscEvalMT also tests other words.
            pronoun = wanted_pronoun(targets[start], targets[start + 1], language)
            item = replace(item, category=pronoun, pronoun=pronoun)
        items.append(item)
    return ContrastiveSet(path.name[: len(stem)], language, items)


def _read_item_sizes(
    path: Path, line_count: int, language: str, metadata: list[Path], index: Path | None
) -> list[tuple[int, int | None]]:
    """Return each item's line count and antecedent distance."""
    if metadata:
        try:
            entries = [
                (1 + len(entry["errors"]), _parse_distance(entry.get("ante distance")))
                for entry in _load_json(metadata[0])
            ]
        except (LookupError, TypeError, ValueError) as error:
            raise CohesaError(f"{metadata[0]} is not ContraPro's JSON. Give the published file.") from error
    elif index:
        item_index = DocumentIndex(index)
        bounds = list(filter(item_index.is_start, range(line_count + 1)))
        item_index.check_exhausted(path)
        entries = [(end - start, None) for start, end in pairwise(bounds)]
    elif language == "fr":
        entries = [(2, None)] * (line_count // 2)
    else:
        raise CohesaError(f"The item boundaries of {path} are unknown. Put contrapro.json beside it.")
    if (total := sum(size for size, _ in entries)) != line_count:
        origin = metadata[0] if metadata else index or "pairs of lines"
        raise CohesaError(f"{path} has {line_count} lines, but {origin} would give {total}. {_REEXTRACT}")
    return entries


def _find_file(files: dict[str, Path], stem: str, suffix: str, target_path: Path) -> Path:
    """Of several context sizes, such as `.c1` and `.c3`, return the largest."""
    pattern = re.compile(rf"{re.escape(stem)}(?:\.c([0-9]+))?{re.escape(suffix)}")
    by_size = {int(match[1] or 0): file for name, file in files.items() if (match := pattern.fullmatch(name))}
    if not by_size:
        raise CohesaError(f"There is no {stem}{suffix} beside {target_path}. {_REEXTRACT}")
    return by_size[max(by_size)]


def _read_groups(path: Path, count: int, target_path: Path) -> list[tuple[str, ...]]:
    """Split the file into `count` equal groups of lines. Blank lines are missing context, even at the end."""
    lines = read_stripped_lines(path)
    size = max(1, len(lines) // count)
    if len(lines) < count or any(lines[size * count :]):
        raise CohesaError(f"{path} has {len(lines)} lines, but {target_path} has {count}. {_REEXTRACT}")
    while size > 1 and not any(lines[(size - 1) * count :]):
        size -= 1
    return [tuple(lines[row : row + size]) for row in range(0, size * count, size)]


def _parse_distance(value: Any) -> int | None:
    return None if value is None else int(min(max(float(value), 0), MAX_DISTANCE))


def _load_json(path: Path) -> Any:
    text = read_json_text(path, "Split it into parts.")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CohesaError(f"{path} is not valid JSON: {error}. Copy the file again.") from error
