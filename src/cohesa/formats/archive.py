"""ZIP containers of DOCX and EPUB files. Nothing is extracted to disk, and media entries are streamed."""

import io
import zlib
from collections.abc import Iterator, Mapping
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from cohesa.errors import CohesaError
from cohesa.text.files import MAX_FILE_BYTES

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_ENTRIES = 50_000
MAX_PARSED_BYTES, MAX_PARSED_TAGS = 100_000_000, 2_000_000  # summed over the entries that a format parses
CHUNK_BYTES = 1 << 20
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # container of .doc files and of password-protected .docx files
ENCRYPTED_FLAG = 1  # in ZipInfo.flag_bits
ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)


def read_archive(data: bytes, name: str) -> Mapping[str, bytes]:
    """Validate the archive, and map each path, in archive order, to its content, decompressed on lookup."""
    if not data:
        raise CohesaError(f"{name} is empty (0 bytes). Copy or save the file again.")
    if len(data) > MAX_FILE_BYTES:
        raise CohesaError(f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB. Split it into parts.")
    if data.startswith(OLE_SIGNATURE):
        raise CohesaError(f"{name} has a password or is in an old Office format. Save it again without one.")
    try:
        archive = _open_zip(data)
        _validate_entries(archive.infolist(), name)
        for entry in archive.infolist():  # A bad checksum must fail before the translation, not after it.
            if sum(map(len, _read_chunks(archive, entry))) != entry.file_size:
                raise BadZipFile(f"{entry.filename} is shorter than its file_size")
    except ZIP_ERRORS as error:
        raise CohesaError(f"{name} is damaged or not a ZIP archive. Copy or save the file again.") from error
    return _LazyEntries(archive, name)


def write_archive(data: bytes, replacements: Mapping[str, bytes]) -> bytes:
    """Copy `data`, which `read_archive` has validated, with `replacements` as new content for their paths."""
    output = io.BytesIO()
    with _open_zip(data) as source_zip, ZipFile(output, "w") as target_zip:
        target_zip.comment = source_zip.comment
        for path, entry in _index_entries(source_zip).items():
            entry_copy = ZipInfo(path, entry.date_time)
            entry_copy.compress_type, entry_copy.comment = entry.compress_type, entry.comment
            entry_copy.create_system, entry_copy.external_attr = entry.create_system, entry.external_attr
            with target_zip.open(entry_copy, "w") as file:
                chunks = [replacements[path]] if path in replacements else _read_chunks(source_zip, entry)
                file.writelines(chunks)
    return output.getvalue()


class _LazyEntries(Mapping[str, bytes]):
    """Caches no content. Only entries that are looked up count towards the MAX_PARSED limits."""

    def __init__(self, archive: ZipFile, name: str) -> None:
        self._archive, self._name, self._entries = archive, name, _index_entries(archive)
        self._counted_paths: set[str] = set()
        self._byte_count = self._tag_count = 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, path: object) -> bool:
        return path in self._entries  # Mapping.__contains__ would decompress the entry.

    def __getitem__(self, path: str) -> bytes:
        entry, is_new = self._entries[path], path not in self._counted_paths
        message_end = f"of XML, exceeded in {path!r}. Split it into parts."
        self._counted_paths.add(path)
        self._byte_count += entry.file_size if is_new else 0
        if self._byte_count > MAX_PARSED_BYTES:
            raise CohesaError(f"{self._name} has more than {MAX_PARSED_BYTES // 10**6} MB {message_end}")
        content = b"".join(_read_chunks(self._archive, entry))
        self._tag_count += content.count(b"<") if is_new else 0
        if self._tag_count > MAX_PARSED_TAGS:
            raise CohesaError(f"{self._name} has more than {MAX_PARSED_TAGS:,} tags {message_end}")
        return content


def _index_entries(archive: ZipFile) -> dict[str, ZipInfo]:
    return {entry.filename: entry for entry in archive.infolist()}


def _open_zip(data: bytes) -> ZipFile:
    return ZipFile(io.BytesIO(data), metadata_encoding="utf-8")  # Many ZIP writers omit the UTF-8 flag.


def _validate_entries(entries: list[ZipInfo], name: str) -> None:
    if all(entry.filename.endswith("/") for entry in entries):
        raise CohesaError(f"{name} is an empty archive: it contains no files. Save the document again.")
    if len(entries) > MAX_ENTRIES:
        raise CohesaError(f"{name} contains more than {MAX_ENTRIES:,} files. Split it into parts.")
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise CohesaError(f"{name} unpacks to over {MAX_UNPACKED_BYTES // 10**6:,} MB. Split it into parts.")
    if any(entry.flag_bits & ENCRYPTED_FLAG for entry in entries):
        raise CohesaError(f"{name} is encrypted. Save it again without a password.")
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
        raise CohesaError(f"{name} uses a compression method other than Deflate. Save the file again.")


def _read_chunks(archive: ZipFile, entry: ZipInfo) -> Iterator[bytes]:
    with archive.open(entry) as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
