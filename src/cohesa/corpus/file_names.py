"""Finds the files of a two-file corpus by name, ignoring case and `.gz`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import langcodes

from cohesa.errors import CohesaError
from cohesa.text.languages import get_base_language

_ROLES = {"src": ("ref", "dst", "tgt", "trg"), "source": ("target", "reference"), "ref": ("src",)}


def normalize_name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz")


def find_source(prefix: Path, source: str) -> Path:
    """Resolve a `prefix` such as `train` to `train.en`, `train.en.xml`, `train-src.en.sgm` or `train.src`."""
    suffixes = "|".join(map(re.escape, [*_get_code_variants(source), "src", "source"]))
    stem = re.escape(prefix.name.lower().rstrip("._-"))
    pattern = re.compile(rf"{stem}[._-]((src|ref)[._-])?({suffixes})(\.(txt|xml|sgml?))?")
    matches = [file for file in sorted(prefix.parent.glob("*")) if pattern.fullmatch(normalize_name(file))]
    if not matches:
        raise CohesaError(f"Cannot read {prefix}: no such file, nor {prefix.name}.{source}. Check the path.")
    if len(matches) > 1:
        raise CohesaError(f"{prefix} could be {matches[0].name} or {matches[1].name}. Give the full name.")
    return matches[0]


def find_target(path: Path, source: str, target: str) -> Path | None:
    name = normalize_name(path)
    source_codes, target_codes = _get_code_variants(source), _get_code_variants(target)
    by_language = [other for old in source_codes for other in _replace_part(name, old, target_codes)]
    by_role = [
        other
        for base in [*by_language, name]
        for old, new in _ROLES.items()
        # A `src` file in the same language as a `ref` file is not its translation.
        if old != "ref" or base != name
        for other in _replace_part(base, old, new)
    ]
    return _find_sibling(path, [*by_language, *by_role])


def find_index(path: Path) -> Path | None:
    stem = normalize_name(path).removesuffix(".txt")
    return _find_sibling(path, [f"{stem}.doc", re.sub(r"[._-][^._-]*$", "", stem) + ".doc"])


def _get_code_variants(code: str) -> list[str]:
    code = code.lower()
    return [code, code.replace("-", "_"), get_base_language(code), langcodes.get(code).to_alpha3()]


def _replace_part(name: str, old: str, replacements: Iterable[str]) -> Iterator[str]:
    """Replace the last delimited occurrence of `old`: in `train.en-de.en`, the first is part of the pair."""
    if parts := re.fullmatch(rf"(.*[._-]|){re.escape(old)}([._-].*|)", name):
        yield from (parts[1] + new + parts[2] for new in replacements)


def _find_sibling(path: Path, names: list[str]) -> Path | None:
    # If a file exists both gzipped and uncompressed, prefer the same compression as `path`.
    is_gzip = path.suffix == ".gz"
    files = sorted(path.parent.glob("*"), key=lambda file: ((file.suffix == ".gz") == is_gzip, file))
    by_name = {normalize_name(file): file for file in files if normalize_name(file) != normalize_name(path)}
    return next((by_name[name] for name in names if name in by_name), None)
