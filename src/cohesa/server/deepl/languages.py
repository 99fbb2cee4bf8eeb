"""`/v3/languages`, which current clients call in place of `/v2/languages` and the glossary pairs."""

from typing import Any, Literal

from fastapi import APIRouter, Request

from cohesa.errors import CohesaError
from cohesa.server.fields import Fields
from cohesa.server.languages import get_english_name
from cohesa.server.service import get_service

# The sides of a language pair that must support each feature.
FEATURE_SIDES = frozendict(
    formality=("target",),
    glossary=("source", "target"),
    tag_handling=("source", "target"),
    auto_detection=("source",),
)
RESOURCE_FEATURES = frozendict(
    translate_text=tuple(FEATURE_SIDES), translate_document=("formality", "glossary"), glossary=()
)

type Inclusion = Literal["beta", "external"]

router = APIRouter(prefix="/languages")


class ResourceFields(Fields):
    resource: str
    include: Inclusion | list[Inclusion] | None = None  # No effect: every language is stable.


@router.get(
    "",
    openapi_extra={
        "parameters": [
            {"name": "resource", "in": "query", "required": True, "schema": {"enum": list(RESOURCE_FEATURES)}}
        ]
    },
)
async def list_resource_languages(request: Request) -> list[dict[str, Any]]:
    """The languages of `resource`, with their features."""
    translators, resource = get_service(request).translators, ResourceFields.from_request(request).resource
    if resource not in RESOURCE_FEATURES:
        raise CohesaError(f"resource={resource[:40]!r} is not served. Use {', '.join(RESOURCE_FEATURES)}.")

    def describe_language(code: str) -> dict[str, Any]:
        usable = {"source": code in translators.sources, "target": code in translators.targets}
        return {
            "lang": code,
            "name": get_english_name(code),
            "status": "stable",
            "usable_as_source": usable["source"],
            "usable_as_target": usable["target"],
            "features": {
                feature: {"status": "stable"}
                for feature in RESOURCE_FEATURES[resource]
                if any(usable[side] for side in FEATURE_SIDES[feature])
                and (feature != "formality" or translators.supports_formality(code))
            },
        }

    return [describe_language(code) for code in translators.codes]


@router.get("/resources")
async def list_resources() -> list[dict[str, Any]]:
    """The values of `resource`, with their features."""
    return [
        {
            "name": resource,
            "features": [
                {"name": feature} | {f"needs_{side}_support": True for side in FEATURE_SIDES[feature]}
                for feature in features
            ],
        }
        for resource, features in RESOURCE_FEATURES.items()
    ]
