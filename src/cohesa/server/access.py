"""Access control: the API key, and the Host and Origin checks."""

import re
from ipaddress import ip_address
from typing import Annotated

from fastapi import Depends
from fastapi.security import APIKeyHeader
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cohesa.server.errors import build_error_response
from cohesa.server.fields import read_fields
from cohesa.server.service import Policy, get_service, matches_secret

# Only browser extensions that the user installed have these origins.
EXTENSION_ORIGIN_PATTERN = r"(?:chrome|moz|safari-web)-extension://[\w-]+"
SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_AUTHORIZATION = APIKeyHeader(name="Authorization", description="`DeepL-Auth-Key KEY`", auto_error=False)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


async def check_api_key(request: Request, header: Annotated[str | None, Depends(_AUTHORIZATION)]) -> None:
    """Parse the request's fields, which may hold the API key, and check the key if one is set."""
    policy = get_service(request).policy
    fields = request.state.fields = await read_fields(request, policy.max_request_bytes)
    keys = fields.pop("api_key", None), fields.pop("auth_key", None), (header or "").partition(" ")[2]
    if policy.api_key and not any(matches_secret(key, policy.api_key) for key in keys):
        raise HTTPException(403, "The API key is missing or wrong. Ask the server's operator for it.")


REQUIRE_API_KEY = Depends(check_api_key)


class AccessMiddleware:
    """Checks Host and Origin, and converts every exception to a response, so that uvicorn logs none."""

    def __init__(self, app: ASGIApp, policy: Policy) -> None:
        self.app, self.policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in SECURITY_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        try:
            self._check_host(request)
            self._check_origin(request)
            await self.app(scope, receive, send_with_headers)
        except Exception as error:
            await build_error_response(request, error)(scope, receive, send_with_headers)

    def _check_host(self, request: Request) -> None:
        """Prevent DNS rebinding. Starlette's TrustedHostMiddleware cannot match all of 127.0.0.0/8."""
        host = re.sub(r":\d+$", "", request.headers.get("Host", "")).strip("[]")
        if not self.policy.api_key and not is_loopback(host):
            raise HTTPException(403, "Host must be a loopback address or localhost. Set an API key.")

    def _check_origin(self, request: Request) -> None:
        origin, fetch_site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
        if origin is None:
            is_allowed = fetch_site in (None, "none") or request.headers.get("Sec-Fetch-Mode") == "navigate"
        else:
            is_same_origin = origin.partition("://")[2] == request.headers.get("Host")
            is_extension = bool(re.fullmatch(EXTENSION_ORIGIN_PATTERN, origin))
            is_allowed = is_same_origin or is_extension or origin in self.policy.origins
        # A proxy may rewrite Host, so the browser's Sec-Fetch-Site takes precedence.
        if not is_allowed and fetch_site != "same-origin":
            raise HTTPException(403, "This origin is not allowed. Start the server with --allow-origin.")
