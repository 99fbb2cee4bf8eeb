"""A `Backend` without a model, scoring or alignment."""

import re

from cohesa.backends.protocol import Backend, BackendInfo, RequestError


def pseudo_translate(request):
    """Replace the lowercase vowels. The result passes the quality checks, and protected text is intact."""
    return re.sub("[aeiou]", lambda vowel: dict(zip("aeiou", "äéíöü"))[vowel[0]], request.text)


class FakeBackend(Backend):
    """Answers each request with `respond(request)`. `requests` records them."""

    def __init__(self, respond=pseudo_translate, **info):
        sizes = dict.fromkeys(["context_size", "source_context_size", "target_context_size"], 2)
        self.info = BackendInfo("fake", **sizes | info)
        self.respond, self.requests, self.pending = respond, [], {}

    def has_capacity(self):
        return len(self.pending) < 4

    def add_request(self, request_id, request):
        self.requests.append(request)
        self.pending[request_id] = request

    def abort_request(self, request_id):
        del self.pending[request_id]

    def step(self):
        """Finish the oldest request. An exception other than `RequestError` fails the whole back end."""
        request_id = min(self.pending)
        request = self.pending.pop(request_id)
        try:
            return [(request_id, self.respond(request))]
        except RequestError as error:
            return [(request_id, error)]
