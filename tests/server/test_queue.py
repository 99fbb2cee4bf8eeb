"""Tasks run until they are cancelled, so that no test depends on timing."""

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import repeat
from threading import Event

import pytest

from cohesa.formats.plain import parse_plain
from cohesa.formats.xml import parse_xml
from cohesa.server.workers import LONG_TASK_SIZE, TaskQueue

LONG_TEXT = "Endless.\n" + " " * LONG_TASK_SIZE


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def loop_server(start_server, endless_starts):
    with start_server() as server:
        server.endless_starts = endless_starts
        yield server


def send_request(server, path, **fields):
    """Do not read the response. Leaving the returned context manager disconnects."""
    request = server.http.build_request("POST", path, **fields)
    connection = HTTPConnection(request.url.host, request.url.port)
    connection.request("POST", path, request.read(), dict(request.headers))
    return closing(connection)


def translate_text(server, text):
    return server.http.post("/translate", json={"q": text, "source": "en", "target": "de"})


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/translate", {"json": {"q": "Endless.", "target": "de"}}),
        ("/v2/translate", {"json": {"text": ["Endless."], "target_lang": "de"}}),
        ("/translate_file", {"data": {"target": "de"}, "files": {"file": ("a.txt", b"Endless.")}}),
        ("/page/rows", {"data": {"source": "en", "target": "de"}, "files": {"file": ("a.txt", b"Endless.")}}),
    ],
)
def test_disconnect_cancels_the_task(loop_server, small, path, fields):
    with send_request(loop_server, path, **fields):
        wait_until(lambda: loop_server.endless_starts)
    wait_until(lambda: not loop_server.workers.short_queue.tasks)
    assert translate_text(loop_server, "Yes.").json() == {"translatedText": "Ja."}
    assert not small._engine._owners  # No request is left in the batch.


@pytest.mark.parametrize("path", ["/translate_file", "/page/rows", "/page/file"])
@pytest.mark.parametrize("stage", ["parsing", "splitting"])
def test_disconnect_interrupts_parsing_and_sentence_splitting(start_server, monkeypatch, path, stage):
    """The real parser or splitter gets input that never ends, with no cancellation check in the loop."""
    started, finished = Event(), Event()

    def repeat_until_finished(value):
        while not finished.is_set():
            started.set()
            yield value

    def read_endlessly(data, name, settings):
        parsed = parse_plain(data.decode())
        if stage == "parsing":
            deque(map(parse_xml, repeat_until_finished(b"<a/>"), repeat(name)), maxlen=0)
        return parsed._replace(documents=[repeat_until_finished(parsed.documents[0][0])])

    monkeypatch.setattr("cohesa.server.documents.get_reader", lambda _: read_endlessly)
    fields = {"data": {"source": "en", "target": "de"}, "files": {"file": ("a.txt", b"Yes.")}}
    with start_server() as server:
        try:
            with send_request(server, path, **fields):
                wait_until(started.is_set)
            wait_until(lambda: not server.workers.short_queue.tasks)
        finally:
            finished.set()
        assert translate_text(server, "Yes.").json() == {
            "translatedText": "Ja."
        }  # The thread is usable again.


def test_full_long_queue_does_not_block_short_tasks(loop_server):
    loop_server.workers.long_queue = long_queue = TaskQueue(thread_count=1, capacity=2)
    with send_request(loop_server, "/translate", json={"q": LONG_TEXT, "target": "de"}):
        wait_until(lambda: loop_server.endless_starts)
        with send_request(loop_server, "/translate", json={"q": LONG_TEXT, "target": "de"}):
            wait_until(lambda: len(long_queue.tasks) == 2)
            response = translate_text(loop_server, LONG_TEXT)
            assert (
                response.status_code == 429 and response.headers["Retry-After"] and response.json()["error"]
            )
            assert translate_text(loop_server, "Yes.").json() == {"translatedText": "Ja."}
        wait_until(lambda: len(long_queue.tasks) == 1)
    wait_until(lambda: not long_queue.tasks)
    assert len(loop_server.endless_starts) == 1  # The second client disconnected while its task was queued.


def test_unfinished_document_returns_503_and_is_cancelled_at_shutdown(loop_server):
    files = {"file": ("a.txt", b"Endless.")}
    handle = loop_server.http.post("/v2/document", data={"target_lang": "de"}, files=files).json()
    (task,) = loop_server.workers.short_queue.tasks
    assert (
        loop_server.http.post(f"/v2/document/{handle.pop('document_id')}/result", json=handle).status_code
        == 503
    )
    loop_server.stop()
    wait_until(lambda: not task.is_running)


def test_concurrent_requests_share_no_context_or_glossary(server):
    glossary = {"name": "a", "source_lang": "en", "target_lang": "de", "entries": "lamp\tLeuchte"}
    glossary_id = server.http.post("/v2/glossaries", json=glossary).json()["glossary_id"]
    requests = [
        {"text": "It is old.", "context": "I bought a lamp."},
        {"text": "It is old.", "context": "I bought a table."},
        {"text": "It is old."},
        {"text": "The lamp.", "glossary_id": glossary_id},
        {"text": "The lamp."},
    ]

    def request_translation(fields):
        response = server.http.post("/v2/translate", json=fields | {"target_lang": "de"})
        return response.json()["translations"][0]["text"]

    sequential_results = list(map(request_translation, requests))
    with ThreadPoolExecutor(10) as clients:
        assert list(clients.map(request_translation, requests * 2)) == sequential_results * 2
    assert len(set(sequential_results)) == len(requests)
    server.http.delete(f"/v2/glossaries/{glossary_id}")
