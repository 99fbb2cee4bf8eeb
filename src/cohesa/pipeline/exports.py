"""The files of `--export` and `--export-terms`. A user's edits to them are never overwritten."""

import hashlib
import logging
from collections.abc import Collection, Mapping
from pathlib import Path

from cohesa.errors import CohesaError
from cohesa.formats import exchange
from cohesa.formats.document import Settings
from cohesa.formats.exchange_update import update_exchange
from cohesa.pipeline.terminology import glossary_file
from cohesa.pipeline.terminology.glossary import Glossary
from cohesa.text.files import decode_text, is_same_file, read_bytes, write_atomically

CHECKSUM_PREFIX = b"<!-- Cohesa checksum: "

log = logging.getLogger(__name__)


class PairExport:
    """Updates `path` in place if it is also `corrections`; otherwise replaces it only if it is unedited."""

    def __init__(self, path: Path, corrections: Path | None, settings: Settings) -> None:
        _check_suffix(path, exchange.SUFFIXES)
        self.path, self.settings = path, settings
        self._is_in_place = is_same_file(path, corrections)
        # Salts the checksum: an export that includes corrections is replaced only if they are given again.
        self._corrections_name = corrections.name if corrections else ""
        self._render([])  # fails before the translation starts

    def write(self, files: exchange.BilingualFiles) -> None:
        write_atomically(self.path, self._render(files))

    def _render(self, files: exchange.BilingualFiles) -> bytes:
        existing = _read_existing(self.path)  # read each time: the user may save edits while the job runs
        if existing and self._is_in_place:
            return update_exchange(existing, str(self.path), files, self.settings)
        if existing and not self._is_unedited(existing):
            raise CohesaError(
                f"{self.path} may hold corrections, which --export would replace. "
                f"Add --corrections {self.path} to apply and keep them, or delete the file."
            )
        data = exchange.write_exchange(self.path.suffix, files, self.settings)
        return _append_checksum(data, self._corrections_name)

    def _is_unedited(self, data: bytes) -> bool:
        content = data.rpartition(CHECKSUM_PREFIX)[0]
        return any(data == _append_checksum(content, salt) for salt in {"", self._corrections_name})


class TermExport:
    """A CSV file cannot hold a checksum, so an existing one only gains the terms that it lacks."""

    def __init__(self, path: Path, glossary: Glossary | None, settings: Settings) -> None:
        _check_suffix(path, glossary_file.SUFFIXES)
        self.path, self._glossary, self._languages = path, glossary, (settings.source, settings.target)
        self._terms = dict(glossary.entries if glossary else {})
        self._read_glossary()  # fails before the translation starts

    def add_terms(self, terms: Mapping[str, str]) -> None:
        for term, translation in terms.items():
            if not (self._glossary and self._glossary.find_matches(term)):
                self._terms.setdefault(term, translation)

    def write(self) -> None:
        text, existing = self._read_glossary()
        if not text.strip():
            write_atomically(self.path, glossary_file.write_glossary(self._terms, self.path.suffix.lower()))
            return
        if new_terms := {term: target for term, target in self._terms.items() if term not in existing}:
            data = glossary_file.append_entries(text, str(self.path), new_terms, *self._languages)
            write_atomically(self.path, data)
        if conflicts := [term for term in self._terms if existing.get(term) not in (None, self._terms[term])]:
            message = "%s keeps its own translation of %s, which this run did not use. Add --glossary %s."
            log.warning(message, self.path, ", ".join(map(repr, conflicts)), self.path)

    def _read_glossary(self) -> tuple[str, dict[str, str]]:
        text = decode_text(_read_existing(self.path), str(self.path))
        rows = glossary_file.read_rows(text, str(self.path), *self._languages)
        return text, Glossary(rows, self._languages[0]).entries


def _check_suffix(path: Path, suffixes: Collection[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise CohesaError(f"Cannot export to {path}. End its name in {' or '.join(suffixes)}.")


def _read_existing(path: Path) -> bytes:
    return read_bytes(path) if path.is_file() else b""


def _append_checksum(data: bytes, salt: str) -> bytes:
    checksum = hashlib.sha256(ascii(salt).encode() + data).hexdigest()
    return data + CHECKSUM_PREFIX + checksum.encode() + b" -->\n"
