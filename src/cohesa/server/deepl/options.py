"""Request fields common to text and document translation."""

from typing import Any, Literal

from pydantic import Field

from cohesa.errors import CohesaError
from cohesa.server.fields import Fields, to_list
from cohesa.server.languages import has_formality
from cohesa.server.service import Service
from cohesa.text.languages import get_base_language
from cohesa.translator import Translator

FORMALITIES = {"more": "formal", "less": "informal"}


class TranslationFields(Fields):
    target_lang: str = Field(examples=["DE"])
    source_lang: str | None = Field(None, examples=["EN"])
    formality: Literal["default", "more", "less", "prefer_more", "prefer_less"] = "default"
    glossary_id: str | None = Field(None, examples=[""])
    glossary_ids: str | list[str] = Field([], examples=[""])
    customizations: dict[Literal["glossary_ids"], list[str]] = Field({}, examples=[{}])

    def get_glossary_id(self) -> str | None:
        """Clients of different versions send it in different fields. A form joins IDs with commas."""
        values = self.glossary_id, *to_list(self.glossary_ids), *self.customizations.get("glossary_ids", [])
        glossary_ids = {*value.split(",") for value in values if value}
        if len(glossary_ids) > 1:
            raise CohesaError(f"The request has {len(glossary_ids)} glossary IDs; the maximum is 1.")
        return next(iter(glossary_ids), None)

    def get_translator_options(self, service: Service, translator: Translator) -> dict[str, Any]:
        """Return the keyword arguments of `Translator.with_options`."""
        formality = FORMALITIES.get(self.formality.removeprefix("prefer_"))
        if formality and not has_formality(translator):
            if self.formality in FORMALITIES:
                raise CohesaError(f"This language pair has no formality. Use prefer_{self.formality}.")
            formality = None
        record = service.glossaries[glossary_id] if (glossary_id := self.get_glossary_id()) else None
        pair = get_base_language(translator.source), get_base_language(translator.target)
        if record and (record.source, record.target) != pair:
            raise CohesaError(f"The glossary is for {record.source} to {record.target}. Choose another.")
        return {"formality": formality, "glossary": record and record.glossary}
