"""Configuration and shared state of one server."""

from hmac import compare_digest
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request

from cohesa.pipeline.terminology.glossary import Glossary
from cohesa.server.documents import DocumentJob
from cohesa.server.languages import TranslatorRegistry
from cohesa.server.store import Store
from cohesa.server.workers import WorkerPool


class Policy(NamedTuple):
    api_key: str | None = None
    origins: tuple[str, ...] = ()  # allowed CORS origins
    max_request_bytes: int = 30_000_000
    document_ttl_seconds: float = 3600  # counted from the end of the translation


class NamedGlossary(NamedTuple):
    name: str
    source: str
    target: str
    creation_time: str
    glossary: Glossary


class Service:
    def __init__(self, translators: TranslatorRegistry, policy: Policy) -> None:
        self.translators, self.policy = translators, policy
        self.workers = WorkerPool()
        self.character_count = 0  # translated through the DeepL API
        self.documents = Store[DocumentJob](
            "document",
            capacity=10 * max(policy.max_request_bytes, Policy().max_request_bytes),
            min_size=100_000,
            overflow_error=(429, "The document store is full. Download some, or let them expire."),
        )
        self.glossaries = Store[NamedGlossary](
            "glossary",
            capacity=200_000,  # entries
            min_size=200,
            overflow_error=(456, "The glossary store is full. Delete a glossary."),  # DeepL's quota status
        )

    def store_document(self, document: DocumentJob, size: int) -> str:
        document_id, ttl_seconds = self.documents.add(document, size), self.policy.document_ttl_seconds
        document.task.future.add_done_callback(lambda _: self.documents.expire(document_id, ttl_seconds))
        return document_id

    def get_document(self, document_id: str, key: str) -> DocumentJob:
        document = self.documents[document_id]
        if not matches_secret(key, document.key):
            raise HTTPException(403, "The document key is wrong. Use the key that the upload returned.")
        return document


def matches_secret(candidate: object, secret: str) -> bool:
    return isinstance(candidate, str) and compare_digest(candidate.encode(), secret.encode())


def get_service(request: Request) -> Service:
    return request.app.state.service
