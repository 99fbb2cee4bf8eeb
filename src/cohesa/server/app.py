"""The FastAPI application, its listening socket and its uvicorn server."""

import logging
import socket
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from cohesa.errors import CohesaError
from cohesa.server import deepl, libretranslate, page
from cohesa.server.access import EXTENSION_ORIGIN_PATTERN, AccessMiddleware, is_loopback
from cohesa.server.errors import build_error_response
from cohesa.server.service import Policy, Service

STATIC_DIRECTORY = Path(__file__).parent / "static"
MAX_CONNECTIONS, SHUTDOWN_TIMEOUT_SECONDS = 1024, 5


def build_app(service: Service) -> FastAPI:
    # FastAPI's docs pages load scripts from a CDN, and its telemetry records errors and query strings.
    app = FastAPI(
        title="Cohesa",
        version=version("cohesa"),
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    for module in libretranslate, deepl, page:
        app.include_router(module.router)
    app.add_route("/", lambda _: FileResponse(STATIC_DIRECTORY / "index.html"))
    app.add_route("/docs", lambda _: FileResponse(STATIC_DIRECTORY / "docs.html"))
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY, packages=[("fastapi_offline", "static")]))
    app.add_exception_handler(HTTPException, build_error_response)
    app.add_middleware(AccessMiddleware, service.policy)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=service.policy.origins,
        allow_origin_regex=EXTENSION_ORIGIN_PATTERN,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
    )
    return app


def create_listener(host: str, port: int, policy: Policy) -> socket.socket:
    if not policy.api_key and not is_loopback(host):
        raise CohesaError(f"--host {host!r} is not a loopback address. Set COHESA_API_KEY, or omit --host.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise CohesaError(f"Cannot listen on {host}:{port}: {error}. Change --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Avoids a 40 ms delayed ACK.
    return listener


class Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        self.service = service
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It logs request bodies.
        config = uvicorn.Config(
            build_app(service),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # A query string can contain user text or the API key.
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.service.workers.cancel()  # Python joins the worker threads at exit.
        await super().shutdown(sockets)
