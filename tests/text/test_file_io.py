import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa import CohesaError
from cohesa.text import files
from cohesa.text.files import DiskFullError, decode_text, open_text, read_bytes, write_atomically

TEXT = "The café is “closed” – it’s late.\r\nZoë costs £5 😀\r\n"


def decode_stream(data, directory):
    path = directory / "file"
    path.write_bytes(data)
    with open_text(path) as stream:
        return "".join(stream)


@pytest.fixture(params=["bytes", "stream", "gzip"], scope="module")
def decode(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("decode")
    return {
        "bytes": lambda data: decode_text(data, "file"),
        "stream": lambda data: decode_stream(data, directory),
        "gzip": lambda data: decode_stream(gzip.compress(data), directory),
    }[request.param]


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_unicode_encodings_are_decoded(decode, bom, encoding):
    assert decode((bom + TEXT).encode(encoding)) == TEXT


@given(
    line_count=st.sampled_from([0, 1, 2, 700, 1700]),
    line=st.text("aé京😀\ufffd", max_size=6),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    bom=st.sampled_from(["", "\ufeff"]),
)
def test_an_invalid_byte_is_refused_with_its_line(decode, line_count, line, newline, bom):
    data = (bom + (line + newline) * line_count + line).encode() + b"\x92s" + newline.encode()
    with pytest.raises(CohesaError, match=f"file, line {line_count + 1}: byte 0x92 is not valid UTF-8"):
        decode(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("One\nZürich\n".encode("cp1252"), "line 2: byte 0xFC .* Windows-1252, save it as UTF-8"),
        ("Привет".encode("cp1251"), "line 1: byte 0xCF"),
        ("One\nTwo\né".encode()[:-1], "line 3: byte 0xC3"),
        ("\ufeffOne\n\ud83d two".encode("utf-16-le", "surrogatepass"), "line 2: .* not valid UTF-16"),
        ("The door.".encode("utf-16-le"), "is not text.*without a byte order mark"),
        ("The door.".encode("utf-32"), "is not text.*UTF-32"),
    ],
)
def test_other_encodings_are_refused(decode, data, message):
    with pytest.raises(CohesaError, match=message):
        decode(data)


def test_an_oversized_file_is_refused_and_never_truncated(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10**6)
    path = tmp_path / "big.docx"
    path.write_bytes(bytes(10**6))
    assert len(read_bytes(path)) == 10**6
    path.write_bytes(bytes(10**6 + 1))
    with pytest.raises(CohesaError, match=r"big\.docx is larger than 1 MB"):
        read_bytes(path)


def test_atomic_write_preserves_symlinks_and_mode_and_removes_its_temp_file(tmp_path):
    link_target, link = tmp_path / "real", tmp_path / "link"
    link_target.touch(0o600)
    link.symlink_to(link_target)
    write_atomically(link, b"new")
    assert (link_target.read_bytes(), link_target.stat().st_mode & 0o777, link.is_symlink()) == (
        b"new",
        0o600,
        True,
    )
    assert set(tmp_path.iterdir()) == {link_target, link}


@pytest.mark.skipif(not Path("/dev/full").is_char_device(), reason="needs /dev/full")
def test_a_full_disk_error_names_the_file():
    with pytest.raises(DiskFullError, match=r"Cannot write /dev/full: No space left on device\. Free disk"):
        write_atomically(Path("/dev/full"), b"text")
