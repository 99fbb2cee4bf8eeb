"""Two unmodified clients. LibreTranslate's official one supports only plain text."""

import pytest
from libretranslate_aio import LibreTranslate
from libretranslate_aio.exceptions import BadRequestError
from libretranslatepy import LibreTranslateAPI


@pytest.fixture(scope="module")
def client(server):
    with LibreTranslate(server.url, timeout=120) as client:
        yield client


def test_official_client(server):
    client = LibreTranslateAPI(server.url, "any key")
    translated = client.translate("I bought a lamp. It is too bright.", "en", "de")
    assert translated == "Ich habe eine Lampe gekauft. Sie ist zu hell."
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de", "fr"]},
        {"code": "de", "name": "German", "targets": []},
        {"code": "fr", "name": "French", "targets": []},
    ]


def test_auto_detection_and_text_lists(client, server):
    result = client.translate(["Yes.", "Xqzt."], "auto", "de")
    assert result.translated_text[0] == "Ja."
    assert [(language.language, language.confidence) for language in result.detected_language] == [
        ("en", 100),
        ("en", 0),
    ]
    response = server.http.post(
        "/translate", json={"q": ["Yes."], "source": "en", "target": "de", "api_key": None}
    )
    assert response.json() == {"translatedText": ["Ja."]}


def test_html(client):
    result = client.translate("I bought a <i>lamp</i>.", "en", "de", format="html")
    assert result.translated_text == "Ich habe eine <i>Lampe</i> gekauft."


def test_file_translation(client, server, tmp_path):
    (path := tmp_path / "Grüße.md").write_text("- Yes\n\nI bought a *lamp*.\n")
    url = client.translate_file(path, "en", "de").translated_file_url
    assert url.startswith(server.url + "/download_file/")
    response = server.http.get(url)
    assert response.text == "- Ja\n\nIch habe eine *Lampe* gekauft.\n"
    assert response.headers["Content-Disposition"] == "attachment; filename*=UTF-8''Gr%C3%BC%C3%9Fe.de.md"


def test_directories_are_stripped_from_filename(server):
    files = {"file": ("../folder\\notes.txt", b"Yes.")}
    url = server.http.post("/translate_file", data={"target": "de"}, files=files).json()["translatedFileUrl"]
    assert server.http.get(url).headers["Content-Disposition"].endswith("''notes.de.txt")


def test_errors(client, server):
    with pytest.raises(BadRequestError, match="en to es is not supported"):
        client.translate("Yes.", "en", "es")
    with pytest.raises(BadRequestError, match="alternatives"):
        client.translate("Yes.", "en", "de", alternatives=2)
    response = server.http.post("/translate_file", data={"target": "de", "file": "notes.txt"})
    assert response.json() == {"error": "The parameter file is not a file. Send it as multipart/form-data."}


@pytest.mark.parametrize(
    ("content_type", "body", "message"),
    [
        ("application/json", b'{"target": "de"}', "q is missing"),
        ("application/json", b'{"q": [1], "target": "de"}', "value of q"),
        ("application/json", b'{"q": "\\ud800", "target": "de"}', "not JSON"),
        ("application/json", b"[]", "not a JSON object"),
        ("application/x-www-form-urlencoded", b"q=caf%E9&target=de", "not UTF-8"),
        ("multipart/form-data", b"q", "boundary"),
        ("multipart/form-data; boundary=a", b"q", "multipart"),
    ],
)
def test_invalid_bodies_are_rejected(server, content_type, body, message):
    response = server.http.post("/translate", content=body, headers={"Content-Type": content_type})
    assert response.status_code == 400 and message in response.json()["error"]
