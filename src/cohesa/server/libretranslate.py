"""LibreTranslate's API."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from cohesa.pipeline.watch import Watch
from cohesa.server.access import REQUIRE_API_KEY
from cohesa.server.documents import DocumentJob, Upload
from cohesa.server.fields import MAX_TEXTS, Fields, to_list
from cohesa.server.languages import get_dictionary_ratio, get_english_name
from cohesa.server.service import get_service
from cohesa.server.texts import build_plain_parser, parse_html_text, translate_texts

router = APIRouter(tags=["LibreTranslate"])


class LanguageFields(Fields):
    source: str = Field("auto", examples=["en"])
    target: str = Field(examples=["de"])


class TextFields(LanguageFields):
    q: str | Annotated[list[str], Field(max_length=MAX_TEXTS)] = Field(examples=["Good morning."])
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, le=0)


class FileFields(LanguageFields):
    file: Upload


@router.get("/languages")
async def list_languages(request: Request) -> list[dict[str, Any]]:
    """Requires no API key."""
    translators = get_service(request).translators
    return [
        {
            "code": code,
            "name": get_english_name(code),
            "targets": [target for source, target in translators.pairs if source == code],
        }
        for code in translators.codes
    ]


@router.post("/translate", dependencies=[REQUIRE_API_KEY], openapi_extra=TextFields.build_openapi())
async def translate_text(request: Request) -> dict[str, Any]:
    """Returns `translatedText`: a list if `q` is one. With the source `auto`, also `detectedLanguage`."""
    service, fields = get_service(request), TextFields.from_request(request)
    texts = to_list(fields.q)

    def run_task(watch: Watch) -> dict[str, list[Any]]:
        translator = service.translators.select(fields.source, fields.target, " ".join(texts))
        parser = parse_html_text if fields.format == "html" else build_plain_parser()
        translations = translate_texts(translator.with_options(watch=watch), texts, parser)
        result: dict[str, list[Any]] = {"translatedText": translations}
        if fields.source.lower() == "auto":
            ratios = (get_dictionary_ratio(text, translator.source) for text in texts)
            result["detectedLanguage"] = [
                {"confidence": round(100.0 * ratio, 0), "language": translator.source} for ratio in ratios
            ]
        return result

    result = await service.workers.submit(sum(map(len, texts)), run_task).wait_for_result(request)
    return {name: values[0] for name, values in result.items()} if isinstance(fields.q, str) else result


@router.post("/translate_file", dependencies=[REQUIRE_API_KEY], openapi_extra=FileFields.build_openapi())
async def translate_file(request: Request) -> dict[str, Any]:
    """Returns `translatedFileUrl` when the translation is done, and `notes`: the file's warnings."""
    service, fields = get_service(request), FileFields.from_request(request)
    service.documents.check_capacity(len(fields.file.data))
    translator = service.translators.select(fields.source, fields.target)
    document = DocumentJob(fields.file, translator, service.workers)
    translated = await document.task.wait_for_result(request)
    document_id = service.store_document(document, len(translated.data))
    url = request.url_for("download_file", name=document_id, key=document.key)
    return {"translatedFileUrl": str(url), "notes": translated.notes}


@router.get("/download_file/{name}/{key}", response_class=Response)
async def download_file(request: Request, name: str, key: str) -> Response:
    """Requires no API key: `key` authorizes the download."""
    return get_service(request).get_document(name, key).build_response()
