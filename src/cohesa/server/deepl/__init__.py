"""DeepL's API: version 2, and the languages of version 3."""

from fastapi import APIRouter

from cohesa.server.access import REQUIRE_API_KEY
from cohesa.server.deepl import account, documents, glossaries, languages, text

router = APIRouter(tags=["DeepL"], dependencies=[REQUIRE_API_KEY])
for module in text, documents, glossaries, account:
    router.include_router(module.router, prefix="/v2")
router.include_router(languages.router, prefix="/v3")
