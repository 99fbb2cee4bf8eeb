"""Logs each translated sentence next to the output, so that an interrupted job can resume."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from cohesa.backends.protocol import DecodeTask, TranslationRequest
from cohesa.pipeline.sentence import TranslateRequest
from cohesa.text.files import report_write_errors


@contextmanager
def open_resume_log(
    translate: TranslateRequest, fingerprint: str, outputs: Sequence[Path]
) -> Iterator[TranslateRequest]:
    """A translation depends on `fingerprint` and its request alone, so a logged one is reused."""
    files = [path.resolve() for path in outputs if path.is_file() or not path.exists()]
    if not files or not os.access(files[0].parent, os.W_OK):
        yield translate
        return
    path = files[0].with_name(f".cohesa-resume-{_compute_digest(files)}")
    logged_translations = dict(_read_entries(path))
    description = f"{path}, the resume log of {files[0].name}"
    with report_write_errors(description):
        # Unbuffered, so that closing it never retries a failed write.
        log_file = open(path, "ab", buffering=0, opener=partial(os.open, mode=0o600))  # noqa: SIM115

    def translate_with_log(request: TranslationRequest) -> DecodeTask[str]:
        key = _compute_digest((fingerprint, request._replace(session=None)))
        if key in logged_translations:
            return logged_translations[key]
        translation = yield from translate(request)
        with report_write_errors(description):
            # The newline comes first, so that it terminates a truncated entry.
            log_file.write(b"\n" + json.dumps([key, translation]).encode())
        return translation

    with log_file:
        yield translate_with_log
    path.unlink(missing_ok=True)


def _read_entries(path: Path) -> Iterator[tuple[str, str]]:
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):
            key, translation = json.loads(line)
            yield key, translation


def _compute_digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=12).hexdigest()
