"""Uploaded files and their translation jobs."""

import secrets
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import Response

from cohesa.errors import CohesaError
from cohesa.formats import BINARY_FORMATS, FORMAT_BY_EXTENSION, get_reader
from cohesa.formats.document import Settings
from cohesa.pipeline.file_translation import FileTranslation
from cohesa.pipeline.watch import Watch
from cohesa.server.workers import LONG_TASK_SIZE, WorkerPool
from cohesa.text.placeholders import strip_protection_markers
from cohesa.translator import Translator

MAX_FILENAME_LENGTH = 255


class Upload(BaseModel):
    name: str  # Determines the format; never opened.
    data: bytes

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        return {"type": "string", "format": "binary"}

    @property
    def path(self) -> PureWindowsPath:
        """The base name. Some clients send directories too, with either path separator."""
        return PureWindowsPath(PureWindowsPath(self.name).name[-MAX_FILENAME_LENGTH:])

    @property
    def format(self) -> str:
        if not (format := FORMAT_BY_EXTENSION.get(self.path.suffix.lower())):
            extensions = " ".join(FORMAT_BY_EXTENSION)
            raise CohesaError(f"{self.path} is in no supported format. Save it as one of {extensions}.")
        return format

    @property
    def size(self) -> int:
        """The size that selects the task queue. Archives (DOCX, EPUB) always count as long."""
        return max(len(self.data), LONG_TASK_SIZE * (self.format in BINARY_FORMATS))

    def build_file_translation(
        self, translator: Translator, get_correction: Callable[[str], str | None] = lambda _: None
    ) -> FileTranslation:
        name, settings = str(self.path), Settings(translator.source, translator.target)
        parsed = get_reader(self.format)(self.data, name, settings)
        return FileTranslation(parsed, settings, get_correction, name=name)

    def get_output_name(self, language: str) -> str:
        return f"{self.path.stem}.{language}{self.path.suffix}"


class TranslatedFile(NamedTuple):
    name: str
    data: bytes
    character_count: int  # of the source sentences
    notes: Sequence[str]


class DocumentJob:
    def __init__(self, upload: Upload, translator: Translator, workers: WorkerPool, **options: Any) -> None:
        def run_task(watch: Watch) -> TranslatedFile:
            translation = upload.build_file_translation(translator)
            (output,) = translator.with_options(watch=watch, **options).translate_parsed([translation])
            character_count = sum(len(strip_protection_markers(text)) for text in chain(*translation.sources))
            name = upload.get_output_name(translator.target)
            return TranslatedFile(name, output.data, character_count, output.notes)

        self.key = secrets.token_hex(32).upper()
        self.task = workers.submit(upload.size, run_task)

    def build_response(self) -> Response:
        """Send an attachment: scripts in inline HTML would run with the server's origin."""
        if not self.task.future.done():
            raise HTTPException(503, "The document is not translated yet. Wait until its status is done.")
        name, data, *_ = self.task.get_result()
        disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
        return Response(data, 200, {"Content-Disposition": disposition}, "application/octet-stream")
