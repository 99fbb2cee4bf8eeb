"""What each API reports about an uploaded file: its notes and its errors."""

import json
import re
import traceback
from base64 import b64decode

import pytest

FRENCH = (
    "Nous avons acheté une lampe pour le salon. Elle est beaucoup trop claire, mais ma sœur la trouve belle."
)


def post_libretranslate(server, name, data):
    return server.http.post("/translate_file", data={"target": "de"}, files={"file": (name, data)})


def post_deepl(server, name, data):
    """Return the upload's response if it failed, or else the final status."""
    response = server.http.post("/v2/document", data={"target_lang": "de"}, files={"file": (name, data)})
    if response.is_error:
        return response
    handle = response.json()
    path = f"/v2/document/{handle.pop('document_id')}"
    while (response := server.http.post(path, json=handle)).json()["status"] in ("queued", "translating"):
        pass
    return response


@pytest.mark.parametrize("post_file", [post_libretranslate, post_deepl])
def test_response_has_the_notes_of_the_file(server, small, post_file):
    data = b"<p>Yes.</p>\n<!-- An unclosed comment"
    notes = post_file(server, "a.html", data).json()["notes"]
    assert notes == list(small.translate_bytes(data, "a.html").notes)
    assert len(notes) == 1 and notes[0].startswith("line 2: this markup never ends")
    assert post_file(server, "a.txt", b"Yes.").json()["notes"] == []


@pytest.mark.parametrize("post_file", [post_libretranslate, post_deepl])
@pytest.mark.parametrize(
    ("name", "data", "status", "message"),
    [
        ("größe.docx", bytes(3_000_000), 413, "größe.docx is larger than 0.2 MB"),
        ("a.docx", b"", 400, "a.docx is empty"),
        ("a.epub", b"PK\x05\x06" + bytes(18), 400, "a.epub is an empty archive"),
        ("a.strings", b'"key" = "Yes.";', 400, "a.strings is in no supported format"),
        ("lettre.txt", FRENCH.encode(), 400, "lettre.txt seems to be in French"),
    ],
    ids=["oversized", "zero-bytes", "no-entries", "unknown-extension", "wrong-language"],
)
def test_error_names_the_file_and_the_cause(server, post_file, name, data, status, message):
    response = post_file(server, name, data)
    body = response.json()
    assert message in (body.get("error") or body.get("message") or body["error_message"])
    assert response.status_code == status or body["status"] == "error"  # DeepL parses after the upload.


def test_wrong_language_error_names_the_text_of_a_list(server):
    response = server.http.post("/translate", json={"q": ["Yes.", FRENCH], "target": "de"})
    assert response.status_code == 400 and response.json()["error"].startswith("Text 2 seems to be in French")


def test_page_download_equals_the_library_output_with_french_spacing(server):
    data = b'"Is it open?" he asked. It has 12,450 pages!\n\nElle est beaucoup trop claire pour nous.'
    request = {"data": {"source": "en", "target": "fr"}, "files": {"file": ("a.txt", data)}}
    rows = json.loads(server.http.post("/page/rows", **request).text.splitlines()[-1])["rows"]
    assert rows[-1]["faults"] == []  # A sentence in the target language is copied without a warning.
    request["data"]["settled"] = json.dumps([row["translation"] for row in rows])
    downloaded = b64decode(server.http.post("/page/file", **request).json()["data"])
    assert downloaded == server.translators.select("en", "fr").translate_bytes(data, "a.txt").data
    assert re.search("[\u00a0\u202f]!", downloaded.decode())


def test_stored_error_drops_parser_frames(server):
    document_id = post_deepl(server, "a.docx", b"no archive").json()["document_id"]
    error = server.documents[document_id].task.future.exception()
    assert error.__cause__ is error.__context__ is None
    assert not any("formats" in frame.filename for frame in traceback.extract_tb(error.__traceback__))
