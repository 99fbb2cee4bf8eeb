"""`/v2/translate`."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import Field

from cohesa.errors import CohesaError
from cohesa.pipeline.watch import Watch
from cohesa.server.deepl.fragments import XmlFragmentParser
from cohesa.server.deepl.options import TranslationFields
from cohesa.server.fields import MAX_TEXTS, to_list
from cohesa.server.service import get_service
from cohesa.server.texts import Parser, build_plain_parser, parse_html_text, translate_texts
from cohesa.text.languages import get_base_language

XML_OPTIONS = ("ignore_tags", "splitting_tags", "non_splitting_tags")

router = APIRouter()


class TextFields(TranslationFields):
    text: str | Annotated[list[str], Field(min_length=1, max_length=MAX_TEXTS)] = Field(
        examples=[["Good morning."]]
    )
    context: str = Field("", examples=[""])
    split_sentences: Literal["0", "1", "nonewlines", 0, 1] | None = Field(None, examples=[""])
    tag_handling: Literal["html", "xml"] | None = Field(None, examples=[""])
    outline_detection: bool = True
    ignore_tags: str | list[str] = Field([], examples=[""])
    splitting_tags: str | list[str] = Field([], examples=[""])
    non_splitting_tags: str | list[str] = Field([], examples=[""])
    preserve_formatting: bool = Field(True, description="Formatting is always preserved.")
    show_billed_characters: bool = False
    model_type: Literal["latency_optimized", "prefer_quality_optimized"] | None = Field(None, examples=[""])

    def build_parser(self) -> Parser:
        splits = None if self.split_sentences is None else str(self.split_sentences) == "1"
        tags = {
            name: {*map(str.strip, value.split(",")) for value in to_list(getattr(self, name))}
            for name in XML_OPTIONS
        }
        if self.tag_handling == "xml":
            return XmlFragmentParser(self.outline_detection, splits is not False, **tags).parse
        if any(tags.values()):
            raise CohesaError(f"{', '.join(XML_OPTIONS)} are for tag_handling=xml only. Omit them.")
        if not self.tag_handling:
            return build_plain_parser("guess" if splits is None else "split" if splits else "join")
        if splits and any("\n" in text.strip() for text in to_list(self.text)):
            raise CohesaError("HTML cannot be split at line breaks. Omit split_sentences.")
        return parse_html_text


@router.post("/translate", openapi_extra=TextFields.build_openapi())
async def translate_text(request: Request) -> dict[str, Any]:
    """Returns `translations`, one for each text. The texts share only `context`."""
    service, fields = get_service(request), TextFields.from_request(request)
    texts, parser = to_list(fields.text), fields.build_parser()

    def run_task(watch: Watch) -> tuple[str, list[str]]:
        translator = service.translators.select(fields.source_lang, fields.target_lang, " ".join(texts))
        options = fields.get_translator_options(service, translator)
        translator = translator.with_options(watch=watch, **options)
        is_presegmented = fields.split_sentences in ("0", 0)
        return translator.source, translate_texts(translator, texts, parser, fields.context, is_presegmented)

    size = sum(map(len, texts))
    source, translations = await service.workers.submit(size, run_task).wait_for_result(request)
    service.character_count += size
    return {
        "translations": [
            {"detected_source_language": get_base_language(source).upper(), "text": translation}
            | ({"billed_characters": len(text)} if fields.show_billed_characters else {})
            | ({"model_type_used": "latency_optimized"} if fields.model_type else {})
            for text, translation in zip(texts, translations)
        ]
    }
