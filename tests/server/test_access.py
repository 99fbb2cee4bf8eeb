import logging
import time

import deepl
import pytest
from libretranslate_aio import LibreTranslate
from libretranslate_aio.exceptions import ForbiddenError

from cohesa.cli import main

NUMBER_REQUEST = {"q": "7", "source": "en", "target": "de"}  # needs no model


def test_api_key_is_required_except_on_public_paths(start_server):
    with start_server(api_key="sesame") as server:
        with pytest.raises(deepl.AuthorizationException):
            deepl.DeepLClient("wrong", server_url=server.url).get_usage()
        assert deepl.DeepLClient("sesame", server_url=server.url).get_usage().character.count == 0
        with pytest.raises(ForbiddenError):
            LibreTranslate(server.url).translate(**NUMBER_REQUEST)
        assert LibreTranslate(server.url, api_key="sesame").translate(**NUMBER_REQUEST).translated_text == "7"
        headers = {"Host": "translate.example", "Authorization": "Bearer sesame"}
        assert server.http.post("/translate", json=NUMBER_REQUEST, headers=headers).status_code == 200

        paths = server.http.get("/openapi.json").json()["paths"]
        endpoints = [(method, path) for path in paths for method in paths[path]]
        endpoints += [("post", "/page/rows"), ("post", "/page/file")]
        public_paths = {
            path for method, path in endpoints if server.http.request(method, path).status_code != 403
        }
        assert public_paths == {"/languages", "/download_file/{name}/{key}"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "localhost:5000", "Origin": "http://localhost:5000"}, 200),
        ({"Host": "[::1]:5000"}, 200),
        ({"Origin": "moz-extension://0a-1b", "Sec-Fetch-Site": "cross-site"}, 200),
    ],
)
def test_host_and_origin_checks(server, headers, status):
    response = server.http.post("/translate", data=NUMBER_REQUEST, headers=headers)
    assert response.status_code == status
    assert status == 200 or "Access-Control-Allow-Origin" not in response.headers


def test_allowed_origin_gets_cors_headers(start_server):
    with start_server(origins=("https://editor.example",)) as server:
        origin = {"Origin": "https://editor.example"}
        preflight = server.http.options(
            "/translate", headers=origin | {"Access-Control-Request-Method": "POST"}
        )
        for response in preflight, server.http.post("/translate", json=NUMBER_REQUEST, headers=origin):
            assert response.status_code == 200
            assert response.headers["Access-Control-Allow-Origin"] == origin["Origin"]


def test_body_limit_applies_with_and_without_content_length(server):
    for content in b"x" * 200_001, iter([b"x" * 150_000] * 2):
        response = server.http.post("/v2/translate", content=content)
        assert response.status_code == 413 and "larger than 0.2 MB" in response.json()["message"]


def test_stores_are_bounded_and_documents_expire(start_server):
    with start_server() as server:
        for store in server.glossaries, server.documents:
            store.capacity = store.min_size
        glossary = {"name": "a", "source_lang": "en", "target_lang": "de", "entries": "a\tb"}
        assert [server.http.post("/v2/glossaries", json=glossary).status_code for _ in "ab"] == [201, 456]

        def upload_document():
            return server.http.post(
                "/v2/document", data={"target_lang": "de"}, files={"file": ("a.txt", b"7")}
            )

        handle = upload_document().json()
        assert upload_document().status_code == 429
        path = f"/v2/document/{handle.pop('document_id')}"
        while server.http.post(path, json=handle).json()["status"] != "done":
            pass
        assert server.http.post(path + "/result", json=handle).content == b"7"

        server.policy = server.policy._replace(document_ttl_seconds=0)
        assert upload_document().status_code == 200
        deadline = time.monotonic() + 30
        while upload_document().status_code == 429:
            assert time.monotonic() < deadline


def test_exception_log_omits_user_text(server, caplog, monkeypatch):
    def raise_error(_, texts, *arguments):
        raise KeyError(texts[0])

    secret = "confidential"
    monkeypatch.setattr("cohesa.server.libretranslate.translate_texts", raise_error)
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.WARNING, "httpx")
    assert server.http.post("/translate", params=NUMBER_REQUEST | {"q": secret}).status_code == 500
    assert "KeyError" in caplog.text and secret not in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--host", "0.0.0.0"], "Set COHESA_API_KEY"),
        (["--port", "70000"], "Cannot listen"),
        (["--allow-origin", "*"], "not a single origin"),
        (["--max-size", "0"], "--max-size cannot be 0"),
        (["--port", "0", "--from", "de"], "Name them with --from and --to"),
    ],
)
def test_serve_rejects_invalid_arguments(arguments, message, capsys, monkeypatch):
    monkeypatch.delenv("COHESA_API_KEY", raising=False)
    monkeypatch.setattr("cohesa.server.Server.run", lambda *_: pytest.fail("It started."))
    assert main(["serve", *arguments]) == 1
    assert message in capsys.readouterr().err
