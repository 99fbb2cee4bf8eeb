"""Serve a web page, and the APIs of LibreTranslate and DeepL."""

import logging
import os
from argparse import ArgumentParser, Namespace
from typing import Any
from urllib.parse import urlsplit

from cohesa.cli.options import MODEL_OPTIONS, add_model_arguments, get_specified_options
from cohesa.errors import CohesaError
from cohesa.text.files import MAX_FILE_BYTES

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=int, default=5000, metavar="N", help="default: 5000; 0 selects a free port")
    add("--host", default="127.0.0.1", help="default: 127.0.0.1; any but loopback needs COHESA_API_KEY set")
    languages: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "LANGUAGE"}
    add("--to", dest="targets", **languages, help="default: the model's target languages")
    add("--from", dest="sources", **languages, help="default: en, with --to")
    add("--allow-origin", action="append", default=[], metavar="URL", help="an origin that CORS allows")
    add("--max-size", type=int, default=30, metavar="MB", help="request size limit; default: 30")
    add_model_arguments(add)


def run(options: Namespace) -> None:
    max_size = MAX_FILE_BYTES // 10**6
    if not 1 <= options.max_size <= max_size:
        raise CohesaError(f"--max-size cannot be {options.max_size}. Use an integer from 1 to {max_size}.")
    origins = tuple(map(_normalize_origin, options.allow_origin))

    # Lazy import: `--help` must not load FastAPI and PyTorch.
    from cohesa.server import Policy, Server, Service, TranslatorRegistry, create_listener

    policy = Policy(os.environ.get("COHESA_API_KEY", "").strip() or None, origins, options.max_size * 10**6)
    with create_listener(options.host, options.port, policy) as listener:  # Fail before a download.
        settings = get_specified_options(options, MODEL_OPTIONS)
        translators = TranslatorRegistry.load(sources=options.sources, targets=options.targets, **settings)
        host = f"[{options.host}]" if ":" in options.host else options.host
        pairs = ", ".join(map(" to ".join, translators.pairs))
        log.info("Translating %s at http://%s:%d", pairs, host, listener.getsockname()[1])
        Server(Service(translators, policy)).run([listener])


def _normalize_origin(url: str) -> str:
    """Return `url` as a browser sends it in the Origin header."""
    parts = urlsplit(url.lower())
    if not (parts.scheme and parts.netloc) or "*" in url:
        raise CohesaError(f"{url!r} is not a single origin. Write it as https://example.org.")
    return f"{parts.scheme}://{parts.netloc}"
