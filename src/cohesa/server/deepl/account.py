"""Language lists and usage. Older clients request them by POST."""

from typing import Any, Literal

from fastapi import APIRouter, Request

from cohesa.server.fields import Fields
from cohesa.server.languages import get_english_name
from cohesa.server.service import get_service

CHARACTER_LIMIT = 10**12  # There is no quota, but clients require a number.

router = APIRouter()


class LanguageFields(Fields):
    type: Literal["source", "target"] = "source"


@router.get(
    "/languages",
    openapi_extra={"parameters": [{"name": "type", "in": "query", "schema": {"type": "string"}}]},
)
@router.post("/languages", include_in_schema=False)
async def list_languages(request: Request) -> list[dict[str, Any]]:
    """`type` is `source`, the default, or `target`."""
    translators = get_service(request).translators
    if LanguageFields.from_request(request).type == "source":
        return [{"language": code.upper(), "name": get_english_name(code)} for code in translators.sources]
    return [
        {
            "language": code.upper(),
            "name": get_english_name(code),
            "supports_formality": translators.supports_formality(code),
        }
        for code in translators.targets
    ]


@router.get("/usage")
@router.post("/usage", include_in_schema=False)
async def get_usage(request: Request) -> dict[str, int]:
    """Characters translated since the server started."""
    return {"character_count": get_service(request).character_count, "character_limit": CHARACTER_LIMIT}
