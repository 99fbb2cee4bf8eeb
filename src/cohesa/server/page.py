"""Endpoints of the web page. They are not a stable API."""

import json
from base64 import b64encode
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from pydantic import Json

from cohesa.formats import FORMAT_BY_EXTENSION
from cohesa.pipeline.watch import Watch
from cohesa.server.access import REQUIRE_API_KEY
from cohesa.server.documents import Upload
from cohesa.server.errors import describe_error
from cohesa.server.fields import Fields
from cohesa.server.languages import get_english_name, has_formality
from cohesa.server.review import RejectedCorrectionError, Review
from cohesa.server.service import Service, get_service

PROGRESS_INTERVAL_SECONDS = 0.25

router = APIRouter(prefix="/page", include_in_schema=False)


class ReviewFields(Fields):
    file: Upload
    source: str
    target: str
    formality: Literal["formal", "informal"] | None = None
    explain: bool = False
    settled: Json[list[str | None]] = []  # noqa: RUF012
    fingerprint: str | None = None

    def build_review(self, service: Service, watch: Watch) -> Review:
        translator = service.translators.select(self.source, self.target)
        translator = translator.with_options(formality=self.formality, watch=watch)
        return Review(translator, self.file, self.settled, self.fingerprint)


@router.get("/settings")
async def get_settings(request: Request) -> dict[str, Any]:
    service = get_service(request)
    pairs = [
        {
            "source": translator.source,
            "target": translator.target,
            "name": f"{get_english_name(translator.source)} → {get_english_name(translator.target)}",
            "formality": has_formality(translator),
        }
        for translator in service.translators.pairs.values()
    ]
    return {
        "pairs": pairs,
        "extensions": list(FORMAT_BY_EXTENSION),
        "needsKey": bool(service.policy.api_key),
        "maxBytes": service.policy.max_request_bytes,
    }


@router.post("/rows", dependencies=[REQUIRE_API_KEY])
async def stream_rows(request: Request) -> StreamingResponse:
    """Stream NDJSON: progress messages, then the rows or an error."""
    service, fields, total_count = get_service(request), ReviewFields.from_request(request), 0

    def run_task(watch: Watch) -> str:
        nonlocal total_count
        review = fields.build_review(service, watch)
        total_count = review.pending_count
        return json.dumps({"rows": review.build_rows(fields.explain), "fingerprint": review.fingerprint})

    task = service.workers.submit(fields.file.size, run_task)

    async def generate_lines() -> AsyncIterator[str]:
        try:
            while not await task.wait(PROGRESS_INTERVAL_SECONDS):
                yield json.dumps({"done": task.watch.done, "total": total_count}) + "\n"
            yield task.get_result() + "\n"
        except RejectedCorrectionError as error:
            yield json.dumps({"error": str(error), "rowIndex": error.row_index}) + "\n"
        except Exception as error:
            yield json.dumps({"error": describe_error(error)[1]}) + "\n"
        finally:  # Starlette closes the generator when the client disconnects.
            task.cancel()

    return StreamingResponse(generate_lines(), media_type="application/x-ndjson")


@router.post("/file", dependencies=[REQUIRE_API_KEY])
async def translate_file(request: Request) -> dict[str, Any]:
    service, fields = get_service(request), ReviewFields.from_request(request)
    upload = fields.file
    task = service.workers.submit(upload.size, lambda watch: fields.build_review(service, watch).write_file())
    data, notes = await task.wait_for_result(request)
    return {"name": upload.get_output_name(fields.target), "data": b64encode(data).decode(), "notes": notes}
