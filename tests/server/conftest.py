import threading
from contextlib import contextmanager

import httpx
import pytest

from cohesa import Translator
from cohesa.server import Policy, Server, Service, TranslatorRegistry, create_listener


@pytest.fixture(scope="session")
def start_server(small):
    """Return a context manager for a server on a free loopback port.

    It yields the `Service`, with the attributes `url`, `stop` and `http` added.
    """

    @contextmanager
    def run_server(*translators, **policy):
        service = Service(TranslatorRegistry(translators or [small]), Policy(**policy))
        with create_listener("127.0.0.1", 0, service.policy) as listener:
            server = Server(service)
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            service.url = f"http://127.0.0.1:{listener.getsockname()[1]}"

            def stop_server():
                server.should_exit = True
                thread.join()

            service.stop = stop_server
            try:
                with httpx.Client(base_url=service.url, timeout=120, trust_env=False) as service.http:
                    yield service
            finally:
                stop_server()

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")  # The clients under test use the proxy variables.
        yield run_server


@pytest.fixture(scope="session")
def server(start_server, small):
    with start_server(
        small, Translator(target="fr", model="small", device="cpu"), max_request_bytes=200_000
    ) as service:
        yield service


@pytest.fixture
def endless_starts(small, monkeypatch):
    """Decode the sentence "Endless." in a loop until it is cancelled. The list records each start."""
    starts, translate_request = [], type(small._sentence_translator).__call__

    def translate(self, request):
        if request.text != "Endless.":
            return (yield from translate_request(self, request))
        starts.append(request.text)
        while True:
            yield from translate_request(self, request._replace(text="No.", session=None))

    monkeypatch.setattr(type(small._sentence_translator), "__call__", translate)
    return starts
