"""Size-limited reading, text decoding and atomic writing of files."""

import codecs
import errno
import gzip
import io
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO

import webencodings
from platformdirs import user_cache_path

from cohesa.errors import CohesaError

MAX_FILE_BYTES = 100_000_000
STDIO_PATH = Path("-")  # stdin or stdout
TEMP_FILE_PREFIX = ".cohesa-"
CHUNK_BYTES = 1_000_000
MAX_LEADING_NULS = 3  # in the first 1,000 characters; UTF-16 without a byte order mark has many more


class DiskFullError(CohesaError):
    """A write failed for lack of space, so later writes would fail too."""


def get_display_name(path: Path) -> str:
    return "Standard input" if path == STDIO_PATH else str(path)


def read_bytes(path: Path) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIO_PATH else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CohesaError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    _check_size(data, get_display_name(path))
    return data


def _check_size(data: bytes, name: str) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise CohesaError(f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB. Split it into parts.")


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, or UTF-16 with a byte order mark.

    Legacy code pages are refused: encoding detectors cannot tell them from UTF-8 with one invalid byte.
    """
    _check_size(data, name)
    try:
        text, _ = webencodings.decode(data, webencodings.UTF8, errors="strict")
    except UnicodeDecodeError as error:
        prefix = error.object[: error.start].decode(error.encoding)
        line_number = 1 + (prefix.count("\n") or prefix.count("\r"))
        raise _create_decode_error(name, line_number, error) from error
    _check_not_binary(text, name)
    return text


def decode_text_with_bom(data: bytes, name: str) -> str:
    """Like `decode_text`, but preserve a UTF-8 byte order mark, for a file that is written back."""
    return "\ufeff" * data.startswith(codecs.BOM_UTF8) + decode_text(data, name)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Stream a file of any size, optionally gzipped, decoded as by `decode_text`. Line ends are kept."""
    try:
        with path.open("rb") as file:
            data: Any = file if file.seekable() else io.BytesIO(file.read())
            if _peek_bytes(data, 2) == b"\x1f\x8b":
                data = gzip.GzipFile(fileobj=data)
            sample, encoding = webencodings.decode(_peek_bytes(data, CHUNK_BYTES), webencodings.UTF8)
            _check_not_binary(sample, str(path))
            # Where line feeds end the lines, a stray carriage return must not shift one side of a corpus.
            newline = "\n" if "\n" in sample else None
            codec = "utf-8-sig" if encoding.name == "utf-8" else "utf-16"  # both consume the byte order mark
            with io.TextIOWrapper(data, codec, newline=newline) as text:
                try:
                    yield text
                except UnicodeDecodeError as error:
                    offset = data.tell() - len(error.object) + error.start
                    line_number = _find_line_number(data, offset, newline or "\r")
                    raise _create_decode_error(str(path), line_number, error) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CohesaError(f"Cannot unpack {path}: {error}. Copy the file again.") from error
    except OSError as error:
        raise CohesaError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _peek_bytes(file: io.BufferedIOBase, size: int) -> bytes:
    data = file.read(size)
    file.seek(0)
    return data


def _find_line_number(file: io.BufferedIOBase, offset: int, newline: str) -> int:
    file.seek(0)
    chunks = (file.read(min(CHUNK_BYTES, offset - start)) for start in range(0, offset, CHUNK_BYTES))
    texts, _ = webencodings.iter_decode(chunks, webencodings.UTF8)
    return 1 + sum(text.count(newline) for text in texts)


def _create_decode_error(name: str, line_number: int, error: UnicodeDecodeError) -> CohesaError:
    return CohesaError(
        f"{name}, line {line_number}: byte 0x{error.object[error.start]:02X} is not valid "
        f"{error.encoding.upper()}. Retype that character or, if the whole file has a legacy encoding such "
        "as Windows-1252, save it as UTF-8."
    )


def _check_not_binary(text: str, name: str) -> None:
    if text.count("\0", 0, 1000) > MAX_LEADING_NULS:
        raise CohesaError(
            f"{name} is not text: it has NUL bytes, as binary data, UTF-32 and UTF-16 without a byte order "
            "mark do. Save it as UTF-8."
        )


def get_cache_directory() -> Path:
    return Path(os.environ.get("COHESA_CACHE") or user_cache_path("cohesa"))


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds."""
    resolved_path = path.resolve()
    temp_path = resolved_path.with_name(TEMP_FILE_PREFIX + secrets.token_hex(8))
    try:
        yield temp_path
        if resolved_path.exists():
            shutil.copymode(resolved_path, temp_path)
        temp_path.replace(resolved_path)
    finally:
        temp_path.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with report_write_errors(str(path)):
        if path.exists() and not path.is_file():  # a pipe or device must not be replaced
            path.write_bytes(data)
            return
        with replace_atomically(path) as temp_path:
            temp_path.write_bytes(data)


@contextmanager
def report_write_errors(name: str) -> Iterator[None]:
    """Convert an `OSError` to a `CohesaError` that names the file and the cause."""
    try:
        yield
    except OSError as error:
        message = f"Cannot write {name}: {error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(f"{message} Free disk space and run the same command again.") from error
        if error.errno == errno.EPIPE:  # the reader has exited, which is not an error to report
            raise
        raise CohesaError(f"{message} Choose another output.") from error


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Raise CohesaError if an output is unwritable, repeated or one of `inputs`. Call before translating."""
    input_ids, output_ids = {_get_file_id(path) for path in inputs if path and path.is_file()}, set()
    for path in outputs:
        if _get_file_id(path) in input_ids:
            cause = "it is also an input, which would be lost"
        elif _get_file_id(path) in output_ids:
            cause = "two translations would both go there"
        elif path.is_dir():
            cause = "it is a directory"
        elif not os.access(path if path.exists() else path.parent, os.W_OK):
            cause = "permission denied" if path.parent.is_dir() else f"there is no folder {path.parent}"
        else:
            output_ids.add(_get_file_id(path))
            continue
        raise CohesaError(f"Cannot write {path}: {cause}. Choose another output.")


def is_same_file(first: Path | None, second: Path | None) -> bool:
    return first is not None and second is not None and _get_file_id(first) == _get_file_id(second)


def _get_file_id(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if path.is_file() else path.resolve()
