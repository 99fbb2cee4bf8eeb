"""Conversion of exceptions to HTTP error responses."""

import logging
import traceback
from concurrent.futures import CancelledError

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from cohesa.backends.protocol import RequestError
from cohesa.errors import CohesaError

RETRY_AFTER_SECONDS = 2

log = logging.getLogger(__name__)


def describe_error(error: BaseException) -> tuple[int, str]:
    """Return the HTTP status and the message. Log an unexpected `error`."""
    match error:
        case CohesaError() if not isinstance(error, RequestError):
            return 400, str(error)
        case HTTPException():
            return error.status_code, error.detail
        case CancelledError() | ClientDisconnect():
            return 503, "The translation was cancelled. Send it again."
    # The exception's message may contain user text, so it is not logged.
    stack_trace = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s:\n%s", type(error).__name__, stack_trace)
    return 500, "Internal error. The server's log has the traceback."


def build_error_response(request: Request, error: BaseException) -> JSONResponse:
    """DeepL's clients read `message`, and LibreTranslate's read `error`."""
    status, message = describe_error(error)
    field = "message" if request.url.path.startswith(("/v2/", "/v3/")) else "error"
    headers = {"Retry-After": str(RETRY_AFTER_SECONDS)} if status == 429 else {}
    return JSONResponse({field: message}, status, headers)
