"""Glossaries, stored in memory until they are deleted or the server stops."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from cohesa.errors import CohesaError
from cohesa.pipeline.terminology.glossary import Glossary, Row
from cohesa.server.fields import Fields
from cohesa.server.service import NamedGlossary, get_service
from cohesa.text.languages import get_base_language

INPUT_NAME = "The glossary"

router = APIRouter()


class GlossaryFields(Fields):
    name: str = Field(min_length=1, max_length=1024)
    source_lang: str = Field(examples=["en"])
    target_lang: str = Field(examples=["de"])
    entries: str = Field(examples=["lamp\tLeuchte"])
    entries_format: Literal["tsv", "csv"] = "tsv"


@router.get("/glossary-language-pairs")
async def list_glossary_language_pairs(request: Request) -> dict[str, Any]:
    pairs = dict.fromkeys(
        tuple(map(get_base_language, pair)) for pair in get_service(request).translators.pairs
    )
    return {
        "supported_languages": [{"source_lang": source, "target_lang": target} for source, target in pairs]
    }


@router.post("/glossaries", status_code=201, openapi_extra=GlossaryFields.build_openapi())
async def create_glossary(request: Request) -> dict[str, Any]:
    service, fields = get_service(request), GlossaryFields.from_request(request)
    translator = service.translators.select(fields.source_lang, fields.target_lang)
    source, target = get_base_language(translator.source), get_base_language(translator.target)

    def run_task(_: object) -> Glossary:
        text = fields.entries.removeprefix("\ufeff")
        if fields.entries_format == "csv":
            return Glossary.parse(text, INPUT_NAME, source, target)
        return Glossary(_parse_tsv(text), source)

    glossary = await service.workers.submit(len(fields.entries), run_task).wait_for_result(request)
    creation_time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    record = NamedGlossary(fields.name, source, target, creation_time, glossary)
    return _serialize_glossary(service.glossaries.add(record, len(glossary.entries)), record)


@router.get("/glossaries")
async def list_glossaries(request: Request) -> dict[str, Any]:
    return {"glossaries": [_serialize_glossary(*item) for item in get_service(request).glossaries]}


@router.get("/glossaries/{glossary_id}")
async def get_glossary(request: Request, glossary_id: str) -> dict[str, Any]:
    return _serialize_glossary(glossary_id, get_service(request).glossaries[glossary_id])


@router.get("/glossaries/{glossary_id}/entries", response_class=Response)
async def get_glossary_entries(request: Request, glossary_id: str) -> Response:
    entries = get_service(request).glossaries[glossary_id].glossary.entries
    return Response("\n".join(map("\t".join, entries.items())), media_type="text/tab-separated-values")


@router.delete("/glossaries/{glossary_id}", status_code=204)
async def delete_glossary(request: Request, glossary_id: str) -> None:
    await get_glossary(request, glossary_id)
    get_service(request).glossaries.remove(glossary_id)


def _parse_tsv(text: str) -> Iterator[Row]:
    """DeepL's TSV has no header and no quoting, so the dialect detection of `Glossary.parse` is skipped."""
    if not text.strip():
        raise CohesaError(f"{INPUT_NAME} has no entries. Put a term and its translation on each line.")
    for line_number, line in enumerate(map(str.strip, text.splitlines()), 1):
        location = f"{INPUT_NAME}, line {line_number},"
        term, _, translation = line.partition("\t")
        if "\t" in translation:
            raise CohesaError(f"{location} has more than one tab. Keep two columns.")
        if line:
            yield location, term, translation


def _serialize_glossary(glossary_id: str, record: NamedGlossary) -> dict[str, Any]:
    return {
        "glossary_id": glossary_id,
        "name": record.name,
        "ready": True,
        "source_lang": record.source,
        "target_lang": record.target,
        "creation_time": record.creation_time,
        "entry_count": len(record.glossary.entries),
    }
