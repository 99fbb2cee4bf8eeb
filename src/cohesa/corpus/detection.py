"""Selects a corpus reader from the file's name and first lines."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cohesa.corpus import file_names, parallel, records, segments, tsv, xml
from cohesa.corpus.rows import LineError, Row, read_head
from cohesa.errors import CohesaError

Reader = Callable[[], Iterator[Row]]

_ROOT = re.compile(r"\s*(?:<[?!](?:--.*?--|[^<>\[]*(?:\[.*?\]\s*)?)>\s*)*+<(\w+)", re.DOTALL)
_SEGMENT_ROOTS = ("mteval", "srcset", "refset", "tstset")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_JSON_LINES = re.compile(r"\s*\{.*\}[ \t\r]*\n\s*\{")


def detect_reader(
    path: Path, source: str, target: str, target_path: Path | None, index: Path | None
) -> tuple[Reader, list[Path]]:
    """Return the reader and the files that it reads."""
    if not path.exists():
        path = file_names.find_source(path, source)
    for file in filter(None, (path, target_path, index)):
        if not file.is_file():  # A pipe could be read only once.
            cause = "it is not a regular file" if file.exists() else "no such file"
            raise CohesaError(f"Cannot read {file}: {cause}. Check the path.")
    reader, files = _select_reader(path, source, target, target_path, index)
    for extra_path in (target_path, index):
        if extra_path and extra_path not in files:
            raise CohesaError(f"{extra_path} has no use with a file in the format of {path}. Leave it out.")
    return reader, files


def _select_reader(
    path: Path, source: str, target: str, target_path: Path | None, index: Path | None
) -> tuple[Reader, list[Path]]:
    head = read_head(path)
    if not head.strip():
        raise CohesaError(f"{path} is empty. Give a file of sentences and their translations.")
    suffix = Path(file_names.normalize_name(path)).suffix
    root = match[1].lower() if (match := _ROOT.match(head)) else None
    if reader := _select_labelled_reader(path, suffix, head, root, source, target):
        return reader, [path]
    target_file = None if suffix == ".tsv" else target_path or file_names.find_target(path, source, target)
    if not target_file and (suffix == ".tsv" or ("\t" in head.strip().partition("\n")[0] and not root)):
        if tsv.has_ids(head):
            return partial(tsv.read_three_columns, path), [path]
        return partial(tsv.read_two_columns, path, index), [path, *filter(None, [index])]
    if not target_file:
        raise CohesaError(
            f"{path} is monolingual, and its directory has no matching {target} file. "
            f"Name the two files like train.{source} and train.{target}, and give the first."
        )
    if root in _SEGMENT_ROOTS or (root == "doc" and "<seg" in head):
        return partial(segments.read_segments, path, target_file), [path, target_file]
    index = index or file_names.find_index(path)
    files = [path, target_file, *filter(None, [index])]
    return partial(parallel.read_parallel, path, target_file, index), files


def _select_labelled_reader(
    path: Path, suffix: str, head: str, root: str | None, source: str, target: str
) -> Reader | None:
    """Return a reader if the format labels its source and target sides."""
    if root == "tmx" or suffix == ".tmx":
        return partial(xml.read_tmx, path, source, target)
    if root == "dataset":
        return partial(xml.read_wmt, path, source, target)
    if suffix in (".jsonl", ".ndjson") or (_JSON.match(head) and _JSON_LINES.match(head)):
        return partial(records.read_json_lines, path, source, target)
    if suffix == ".json" or _JSON.match(head):
        return partial(records.read_json, path, source, target)
    if delimiter := records.detect_delimiter(head.lstrip().partition("\n")[0], source, target):
        return partial(records.read_table, path, source, target, delimiter)
    if suffix == ".csv":
        message = f"no header names both sides. Start with doc_id,source,target or doc_id,{source},{target}."
        raise LineError(path, 1, message)
    return None
