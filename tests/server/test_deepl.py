"""The official client, unmodified, against a running server."""

import io

import deepl
import pytest
from deepl import TranslationCustomizations as Customizations
from lxml import etree

LAMP_TEXT = "I bought a lamp. It is too bright."
SUBTITLES = (
    "1\n00:00:01,000 --> 00:00:03,000\nI bought a lamp.\n\n2\n00:00:04,000 --> 00:00:06,000\nIt is old.\n"
)


@pytest.fixture(scope="module")
def client(server):
    return deepl.DeepLClient("any key", server_url=server.url, send_platform_info=False)


@pytest.fixture
def translate_to_german(client):
    return lambda text, **options: client.translate_text(text, target_lang="DE", **options).text


def test_translation_equals_library_output_and_counts_usage(client, small):
    initial_count = client.get_usage().character.count
    result = client.translate_text(LAMP_TEXT, target_lang="DE")
    assert (result.text, result.detected_source_lang) == (small.translate(LAMP_TEXT), "EN")
    assert result.billed_characters == client.get_usage().character.count - initial_count == len(LAMP_TEXT)
    assert not client.get_usage().any_character_limit_reached


def test_texts_share_no_context(client):
    results = client.translate_text(["I bought a lamp.", " ", "It is too bright."], target_lang="de")
    assert [result.text for result in results] == ["Ich habe eine Lampe gekauft.", " ", "Es ist zu hell."]


def test_context_is_used_and_not_returned(translate_to_german):
    assert translate_to_german("It is too bright.", context="I bought a lamp.") == "Sie ist zu hell."
    html = translate_to_german("<p>It is too bright.</p>", context="I bought a lamp.", tag_handling="html")
    assert html == "<p>Sie ist zu hell.</p>"


def test_formality(translate_to_german):
    assert "Sie" in translate_to_german("Can you help me?", formality="more")
    assert " du " in translate_to_german("Can you help me?", formality="prefer_less")


def test_html(translate_to_german):
    html = '<p class="a">I bought a <b>lamp</b>.</p><script>go("home")</script>'
    expected = '<p class="a">Ich habe eine <b>Lampe</b> gekauft.</p><script>go("home")</script>'
    assert translate_to_german(html, tag_handling="html") == expected


def test_xml(translate_to_german):
    xml = '<?xml version="1.0"?>\n<a><t>Yes.</t>\n<p>I bought a <g id="1">lamp</g>.<x/></p><k>Good</k></a>'
    translated = translate_to_german(xml, tag_handling="xml", ignore_tags="k")
    assert translated.startswith('<?xml version="1.0"?>\n<a><t>')
    assert translated.endswith('</t>\n<p>Ich habe eine <g id="1">Lampe</g> gekauft.<x/></p><k>Good</k></a>')
    assert etree.fromstring(translated.encode()).findtext("t") == "Ja."
    ignored = translate_to_german(
        "I bought a <k>red &amp; old</k> lamp.", tag_handling="xml", ignore_tags=["k"]
    )
    assert "<k>red &amp; old</k>" in ignored and "Lampe" in ignored


def test_split_sentences(translate_to_german):
    assert (
        translate_to_german("I bought\na lamp.", split_sentences="nonewlines")
        == "Ich habe eine Lampe gekauft."
    )
    assert translate_to_german("I bought\n\na lamp.", split_sentences="0") == "Ich habe eine Lampe gekauft."
    assert translate_to_german("I bought a lamp.\nIt is too bright.", split_sentences="1").endswith(
        ".\nSie ist zu hell."
    )


def test_languages(client):
    assert [(language.code, language.name) for language in client.get_source_languages()] == [
        ("EN", "English")
    ]
    targets = [
        (language.code, language.name, language.supports_formality)
        for language in client.get_target_languages()
    ]
    assert targets == [("DE", "German", True), ("FR", "French", True)]
    assert [language.target_lang for language in client.get_glossary_languages()] == ["de", "fr"]
    assert "acheté" in client.translate_text("I bought a lamp.", source_lang="EN", target_lang="FR-FR").text


def test_v3_languages_list_the_features_of_each_resource(client):
    def get_features(resource):
        languages = client.get_languages_for_resource(resource, include=list(deepl.LanguageInclude))
        return {language.code: set(language.features) for language in languages}

    assert get_features("translate_text") == {
        "en": {"glossary", "tag_handling", "auto_detection"},
        "de": {"glossary", "tag_handling", "formality"},
        "fr": {"glossary", "tag_handling", "formality"},
    }
    assert get_features("translate_document")["de"] == {"glossary", "formality"}
    resources = {resource.name: resource for resource in client.get_language_resources()}
    assert list(resources) == ["translate_text", "translate_document", "glossary"]
    formality = resources["translate_text"].features["formality"]
    assert (formality.needs_source_support, formality.needs_target_support) == (False, True)
    with pytest.raises(deepl.DeepLException, match="resource='voice' is not served"):
        get_features("voice")


def test_glossary_lifecycle(client, translate_to_german):
    entries = {"English": "Englisch", "lamp": "Leuchte", '"door"': "Tür"}
    glossary = client.create_glossary("Möbel", "EN", "DE", entries)
    assert (glossary.name, glossary.entry_count, glossary.ready) == ("Möbel", 3, True)
    assert client.get_glossary(glossary.glossary_id).creation_time == glossary.creation_time
    assert [entry.glossary_id for entry in client.list_glossaries()] == [glossary.glossary_id]
    assert client.get_glossary_entries(glossary) == entries
    customizations = Customizations(glossary_ids=[glossary])
    assert "Leuchte" in translate_to_german("I bought a lamp.", customizations=customizations)
    with pytest.deprecated_call():
        assert "Leuchte" in translate_to_german("I bought a lamp.", glossary=glossary)
        assert "Leuchte" in translate_to_german("I bought a lamp.", glossary_ids=[glossary])
    assert "Lampe" in translate_to_german("I bought a lamp.")
    with pytest.raises(deepl.DeepLException, match="glossary is for en to de"):
        client.translate_text("Yes.", source_lang="EN", target_lang="FR", customizations=customizations)
    client.delete_glossary(glossary)
    with pytest.raises(deepl.NotFoundException):
        client.delete_glossary(glossary)


def test_document_with_glossary(client, small, tmp_path):
    glossary = client.create_glossary_from_csv("terms", "EN", "DE", '\ufeff"lamp","Leuchte",en,de\r\n')
    (source := tmp_path / "Film.SRT").write_text(SUBTITLES, "utf-16")
    status = client.translate_document_from_filepath(
        source, tmp_path / "out.SRT", source_lang="EN", target_lang="DE", glossary=glossary
    )
    client.delete_glossary(glossary)
    expected = small.with_options(glossary={"lamp": "Leuchte"}).translate_bytes(source.read_bytes(), "a.srt")
    assert (tmp_path / "out.SRT").read_bytes() == expected.data and b"Leuchte" in expected.data
    assert status.billed_characters == len("I bought a lamp.It is old.")


def test_document_requires_key_and_downloads_once(client):
    handle = client.translate_document_upload(b"Yes.", target_lang="DE", filename="a.txt")
    with pytest.raises(deepl.AuthorizationException):
        client.translate_document_get_status(deepl.DocumentHandle(handle.document_id, "ä"))
    client.translate_document_wait_until_done(handle)
    client.translate_document_download(handle, output := io.BytesIO())
    assert output.getvalue() == b"Ja."
    with pytest.raises(deepl.DeepLException, match="Not found"):
        client.translate_document_download(handle, output)


def test_invalid_documents_are_rejected(client):
    def translate_document(name, **options):
        client.translate_document(b"no archive", io.BytesIO(), target_lang="DE", filename=name, **options)

    with pytest.raises(deepl.DocumentTranslationException, match=r"a\.docx is damaged"):
        translate_document("a.docx")
    with pytest.raises(deepl.DeepLException, match=r"a\.pdf is in no supported format"):
        translate_document("a.pdf")
    with pytest.raises(deepl.DeepLException, match="cannot be converted"):
        translate_document("a.txt", output_format="docx")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_lang": "JA"}, "auto to JA is not supported. Use one of: en to de, en to fr"),
        ({"source_lang": "FR"}, "fr to DE is not supported"),
        ({"target_lang": "../small"}, "Unknown language"),
        ({"customizations": Customizations(custom_instructions=["Rhyme."])}, "value of customizations"),
        ({"customizations": Customizations(glossary_ids=["a", "b"])}, "2 glossary IDs; the maximum is 1"),
        ({"extra_body_parameters": {"model": "other"}}, "'model' is not supported"),
        ({"model_type": "quality_optimized"}, "value of model_type is not supported"),
        ({"tag_handling": "html", "ignore_tags": "x"}, "tag_handling=xml only"),
        ({"tag_handling": "xml"}, "line 1: broken XML"),
        ({"customizations": Customizations(glossary_ids=["terms.csv"])}, "no such glossary"),
    ],
)
def test_unsupported_options_are_rejected(client, options, message):
    with pytest.raises(deepl.DeepLException, match=message):
        client.translate_text("<b>Yes.", **{"target_lang": "DE"} | options)


@pytest.mark.parametrize("entries", [" ", "lamp", "a\tb\tc", "a\tb\na\tc"])
def test_invalid_glossaries_are_rejected(server, entries):
    fields = {"name": "a", "source_lang": "en", "target_lang": "de", "entries": entries}
    response = server.http.post("/v2/glossaries", data=fields)
    assert response.status_code == 400 and response.json()["message"].startswith("The glossary")


def test_legacy_form_requests(server):
    body = "auth_key=x&text=Yes.&text=€&target_lang=DE&source_lang=&preserve_formatting=1".encode()
    assert server.http.post("/v2/translate", content=body).json() == {
        "translations": [{"detected_source_language": "EN", "text": text} for text in ("Ja.", "€")]
    }
    assert server.http.post("/v2/languages?type=target").json() == [
        {"language": "DE", "name": "German", "supports_formality": True},
        {"language": "FR", "name": "French", "supports_formality": True},
    ]
    assert server.http.get("/v2/languages").json() == [{"language": "EN", "name": "English"}]
    assert server.http.get("/v2/glossary-language-pairs").json()["supported_languages"] == [
        {"source_lang": "en", "target_lang": target} for target in ("de", "fr")
    ]
