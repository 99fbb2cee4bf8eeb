import io
import random
import struct
import tracemalloc
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import pytest

from cohesa.errors import CohesaError
from cohesa.formats import archive
from cohesa.formats.archive import read_archive, write_archive

ENTRIES = {"mimetype": b"kind", "z/": b"", "z/größe.xml": b"<a/>" * 500, "a.png": bytes(range(256))}
DIRECTORY_SIGNATURE = b"PK\x01\x02"  # of a central directory entry


def build_archive(method=ZIP_DEFLATED):
    output = io.BytesIO()
    with ZipFile(output, "w") as file:
        for day, (path, content) in enumerate(ENTRIES.items(), 1):
            file.writestr(
                ZipInfo(path, (2001, 2, day, 4, 5, 6)), content, method if "." in path else ZIP_STORED
            )
    return output.getvalue()


def pack_entries(entries):
    output = io.BytesIO()
    with ZipFile(output, "w", ZIP_DEFLATED) as file:
        for path, content in entries.items():
            file.writestr(path, content)
    return output.getvalue()


def patch_directory(data, offset, struct_format, value):
    data = bytearray(data)
    struct.pack_into(struct_format, data, data.rindex(DIRECTORY_SIGNATURE) + offset, value)
    return bytes(data)


def list_entries(data):
    return [
        (entry.filename, entry.date_time, entry.compress_type)
        for entry in ZipFile(io.BytesIO(data)).infolist()
    ]


def test_write_preserves_other_entries_and_metadata():
    output = write_archive(build_archive(), {"z/größe.xml": b"new"})
    assert list_entries(output) == list_entries(build_archive())
    assert read_archive(output, "a.zip") == ENTRIES | {"z/größe.xml": b"new"}
    assert output[30:42] == b"mimetypekind"  # EPUB requires this offset.


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", r"is empty \(0 bytes\)"),
        (pack_entries({}), "is an empty archive"),
        (pack_entries({"word/": b""}), "is an empty archive"),
        (build_archive()[:-30], "damaged or not a ZIP"),
        (patch_directory(build_archive(), 16, "<I", 1), "damaged"),  # the checksum
        (patch_directory(build_archive(), 24, "<I", 10), "damaged"),  # a size that is too small
        (patch_directory(build_archive(), 24, "<I", 2_000_000_000), "unpacks to over 1,000 MB"),
        (patch_directory(build_archive(), 8, "<H", 1), "is encrypted"),
        (build_archive(ZIP_BZIP2), "compression"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "password"),
    ],
    ids=range(10),
)
def test_invalid_archive_is_rejected(data, message):
    with pytest.raises(CohesaError, match=rf"^a\.zip .*{message}"):
        read_archive(data, "a.zip")


def test_entry_count_limit(monkeypatch):
    monkeypatch.setattr(archive, "MAX_ENTRIES", 3)
    with pytest.raises(CohesaError, match="more than 3 files"):
        read_archive(build_archive(), "a.zip")


def test_size_limit_is_checked_before_integrity(monkeypatch):
    monkeypatch.setattr(archive, "MAX_FILE_BYTES", 2_000_000)
    data = pack_entries({"a.jpg": random.Random(0).randbytes(2_100_000)})
    for length in len(data), 2_000_001:
        with pytest.raises(CohesaError, match=r"^big\.docx is larger than 2 MB"):
            read_archive(data[:length], "big.docx")


def test_media_are_streamed():
    data = pack_entries({"text.xml": b"<a/>", "video.bin": bytes(40_000_000)})
    tracemalloc.start()
    try:
        entries = read_archive(data, "a.zip")
        assert "video.bin" in entries and entries["text.xml"] == b"<a/>"
        output = write_archive(data, {"text.xml": b"<b/>"})
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8_000_000
    assert ZipFile(io.BytesIO(output)).read("video.bin") == bytes(40_000_000)


@pytest.mark.parametrize(
    ("constant", "value", "limit"),
    [("MAX_PARSED_BYTES", 1_000_000, "1 MB"), ("MAX_PARSED_TAGS", 250_000, "250,000 tags")],
)
def test_parsed_entries_share_one_limit(monkeypatch, constant, value, limit):
    monkeypatch.setattr(archive, constant, value)
    chapter = b"<a/>" * 100_000
    entries = read_archive(pack_entries({"a.svg": chapter * 5} | dict.fromkeys("123", chapter)), "a.epub")
    assert [entries[path] for path in "1212"] == [chapter] * 4  # A repeated lookup counts once.
    with pytest.raises(CohesaError, match=rf"^a\.epub has more than {limit} of XML, exceeded in '3'"):
        entries["3"]


def test_corrupted_byte_is_rejected_or_round_trips():
    rng, original = random.Random(0), build_archive()
    for offset in list(range(len(original))) * 3:
        data = original[:offset] + rng.randbytes(1) + original[offset + 1 :]
        try:
            entries = read_archive(data, "a.zip")
        except CohesaError:
            continue
        assert read_archive(write_archive(data, {}), "a.zip") == entries
