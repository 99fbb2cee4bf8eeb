"""File translation: upload, poll the status, download once."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from cohesa.errors import CohesaError
from cohesa.server.deepl.options import TranslationFields
from cohesa.server.documents import DocumentJob, Upload
from cohesa.server.errors import describe_error
from cohesa.server.fields import Fields
from cohesa.server.service import get_service

LONG_POLL_SECONDS = 2.0  # The official clients poll only every 5 seconds.

router = APIRouter(prefix="/document")


class UploadFields(TranslationFields):
    file: Upload
    filename: str | None = Field(None, examples=[""])
    output_format: str | None = Field(None, description="Must equal the input format.", examples=[""])


class KeyFields(Fields):
    document_key: str


@router.post("", openapi_extra=UploadFields.build_openapi())
async def upload_document(request: Request) -> dict[str, str]:
    """Returns `document_id` and `document_key`."""
    service, fields = get_service(request), UploadFields.from_request(request)
    upload = Upload(name=fields.filename or fields.file.name, data=fields.file.data)
    if fields.output_format and f".{fields.output_format}".lower() != upload.path.suffix.lower():
        raise CohesaError("A document cannot be converted to another format. Omit output_format.")
    translator = service.translators.select(fields.source_lang, fields.target_lang)
    service.documents.check_capacity(len(upload.data))
    options = fields.get_translator_options(service, translator)
    document = DocumentJob(upload, translator, service.workers, **options)
    return {"document_id": service.store_document(document, len(upload.data)), "document_key": document.key}


@router.post("/{document_id}", openapi_extra=KeyFields.build_openapi())
async def get_document_status(request: Request, document_id: str) -> dict[str, Any]:
    """Returns `status`: queued, translating, done or error. When done, also `notes`: the file's warnings."""
    task = get_service(request).get_document(document_id, KeyFields.from_request(request).document_key).task
    if not await task.wait(LONG_POLL_SECONDS):
        return {"document_id": document_id, "status": "translating" if task.is_running else "queued"}
    try:
        translated = task.get_result()
    except Exception as error:
        return {"document_id": document_id, "status": "error", "error_message": describe_error(error)[1]}
    return {
        "document_id": document_id,
        "status": "done",
        "billed_characters": translated.character_count,
        "notes": translated.notes,
    }


@router.post("/{document_id}/result", openapi_extra=KeyFields.build_openapi(), response_class=Response)
async def download_document(request: Request, document_id: str) -> Response:
    """Returns the translated file, and deletes it from the server."""
    service = get_service(request)
    document = service.get_document(document_id, KeyFields.from_request(request).document_key)
    response = document.build_response()
    service.documents.remove(document_id)
    service.character_count += document.task.get_result().character_count
    return response
