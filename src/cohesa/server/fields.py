"""Request parameters from a JSON body, a form or the query string. Unknown parameters are rejected."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Self
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json
from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

from cohesa.errors import CohesaError
from cohesa.server.documents import Upload

MAX_TEXTS = 1000
MAX_FIELDS = 2 * MAX_TEXTS
FORM, MULTIPART, JSON = "application/x-www-form-urlencoded", "multipart/form-data", "application/json"
MULTIPART_HEAD_BYTES = 65_536

_CONTENT_DISPOSITION = re.compile(rb"(?im)^content-disposition: *([^\r\n]+)")


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def from_request(cls, request: Request) -> Self:
        """Optional fields that are null or empty count as unset, because many clients send them so."""
        required = {name for name, field in cls.model_fields.items() if field.is_required()}
        items = request.state.fields.items()
        values = {name: value for name, value in items if name in required or value not in (None, "", [])}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            detail = error.errors()[-1]
            name = str(detail["loc"][0])[:40]
            messages = {
                "missing": f"The parameter {name} is missing. Add it.",
                "extra_forbidden": f"The parameter {name!r} is not supported. Omit it.",
                "model_type": f"The parameter {name} is not a file. Send it as {MULTIPART}.",
            }
            default_message = f"The value of {name} is not supported. {detail['msg']}."
            raise CohesaError(messages.get(detail["type"], default_message)) from None

    @classmethod
    def build_openapi(cls) -> dict[str, Any]:
        media_types = [MULTIPART] if "file" in cls.model_fields else [JSON, FORM]
        content = {media_type: {"schema": cls.model_json_schema()} for media_type in media_types}
        return {"requestBody": {"required": True, "content": content}}


def to_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


async def read_fields(request: Request, max_bytes: int) -> dict[str, Any]:
    media_type = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    limited_request = _limit_body_size(request, max_bytes, media_type == MULTIPART)
    query = _parse_form(request.scope["query_string"])
    if media_type == MULTIPART:
        async with limited_request.form(max_files=1, max_fields=MAX_FIELDS, max_part_size=max_bytes) as form:
            items = [(name, await _read_form_value(value)) for name, value in form.multi_items()]
        return query | _group_values(items)
    body = await limited_request.body()
    return query | (_parse_json(body) if body and media_type == JSON else _parse_form(body))


def _limit_body_size(request: Request, max_bytes: int, is_multipart: bool) -> Request:
    """Unlike Starlette's RequestBodyLimitMiddleware, this gives a JSON error that names the upload."""
    content_length, received_bytes, head = int(request.headers.get("Content-Length", 0)), 0, b""
    # An oversized upload is read up to its filename. A chunked body has no Content-Length.
    readable_bytes = max_bytes if content_length <= max_bytes else MULTIPART_HEAD_BYTES * is_multipart

    async def receive() -> Message:
        nonlocal received_bytes, head
        if readable_bytes:
            body = (message := await request.receive()).get("body", b"")
            head += body[: MULTIPART_HEAD_BYTES - len(head)]
            if (received_bytes := received_bytes + len(body)) <= readable_bytes:
                return message
        subject = (is_multipart and _find_filename(head)) or "The request"
        limit = f"{max_bytes / 10**6:g} MB"
        raise HTTPException(
            413, f"{subject} is larger than {limit}. Split it into parts, or raise the server's --max-size."
        )

    return Request(request.scope, receive)


def _find_filename(multipart_head: bytes) -> str | None:
    for header in _CONTENT_DISPOSITION.findall(multipart_head):
        if filename := parse_options_header(header)[1].get(b"filename"):
            return str(Upload(name=filename.decode(errors="replace"), data=b"").path)
    return None


async def _read_form_value(value: str | UploadFile) -> str | Upload:
    return value if isinstance(value, str) else Upload(name=value.filename or "", data=await value.read())


def _parse_json(body: bytes) -> dict[str, Any]:
    try:
        fields = from_json(body.decode("utf-8-sig"), cache_strings=False)
    except ValueError as error:
        raise CohesaError(f"The body is not JSON in UTF-8: {error}. Correct it.") from None
    if not isinstance(fields, dict):
        raise CohesaError("The body is not a JSON object. Put the parameters in one.")
    return fields


def _parse_form(data: bytes) -> dict[str, Any]:
    """Starlette's FormParser decodes as Latin-1, which corrupts the raw UTF-8 that `curl -d` sends."""
    try:
        pairs = parse_qsl(data.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS)
    except ValueError:
        raise CohesaError(f"The form is not UTF-8, or has over {MAX_FIELDS:,} fields. Correct it.") from None
    return _group_values(pairs)


def _group_values(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    groups = defaultdict[str, list[Any]](list)
    for name, value in pairs:
        groups[name].append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in groups.items()}
