"""The syntax of site generators. Python-Markdown, PyYAML and tomllib are the oracles."""

import random
import tomllib

import markdown
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from mock_translators import ADVERSARIAL_WORDS, SETTINGS, identity, randomize_text, run_format, to_uppercase

from cohesa.formats.document import Text
from cohesa.formats.markdown import read_markdown


def translate(text, translator=to_uppercase):
    return run_format(read_markdown, text.encode(), translator).data.decode()


def translate_by_table(text, table):
    return translate(text, lambda source: Text(table[source.text]) if source.text in table else source)


def list_segments(text):
    return [segment.source.text for segment in read_markdown(text.encode(), "f", SETTINGS).documents[0]]


@pytest.mark.parametrize(
    "template",
    [
        '!!! warning "@"\n\n    @\n\n\n    - @\n\n            code\n\n@',
        '???+ note inline end\n    @\n    !!! tip ""\n        @\n!!! note "@"\n    @',
        '- @\n\n    === "@"\n\n        @\n\n        ```sh\n        make all\n        ```\n',
        "::: tip @\n@\n:::\n\n:::note[@]\n@\n:::",
        '::: {.callout-note title="@"}\n@\n:::',
        "```{admonition} @\n:class: tip\n@\n```\n\n@\n\n```{code-block}\nmake all\n```",
        "/// note | @\n@\n///\n\n::: package.module\n    options:\n      show_source: false",
        "> [!TIP]\n> @\n\n> [!faq]- @\n> @",
        '{{< hint title="@" >}}\n@\n{{< /hint >}}\n\n{% if a %}@{% endif %}',
        '@\n: @\n: @\n\n*[html]: @\n\n--8<-- "other file"',
        '[@](a "@") <img src=a alt="@"> ![@](<a b> \'@\')\n\n[label]: /url "@"',
        "---\n@\n\n---\n",
        "@ [[Main page]], ![[garden plan.png]] @ [[a_b_|*c*]] ^block-id",
        "| @ |\n|-|\n| @ [[Page\\|alias]] |",
        "@ [see %smith_a_, p. 4; -%lee] @ #to-do @",
        "@ [@](my file.md '@') @ [@]({{ site.url }}/a_b_) @ [@][other.page] ==@==",
        '@ [@](a){ target="_blank" } @ [@]{.smallcaps} @ {{< ref "a *b*" >}}',
        "@ \\(a_i + b_j\\) @\n\n\\[\n\\sum x\n\\]",
        "\\*@\\* \\[@\\] \\#@ \\$5 @\\_@ \\<@\\> @\\\\@\\!",
        '@ <span lang="fr">je ne sais pas</span> @ <b translate="no">brand</b>',
    ],
    ids=range(20),
)
def test_only_visible_text_is_translated(template):
    text, expected = (template.replace("@", words).replace("%s", "@s") for words in ("hot lid", "HOT LID"))
    assert translate(text.replace("%l", "@l")) == expected.replace("%l", "@l")
    assert translate(text, identity) == text


def test_title_and_definition_are_separate_segments():
    assert list_segments("> [!tip] Hot\n> Wait.\n\nLid\n: A cover\n  for pots") == [
        "Hot",
        "Wait.",
        "Lid",
        "A cover for pots",
    ]


def test_quotation_marks_do_not_end_a_title():
    text = '::: {title="a"}\n:::\n\n[b](c "a")'
    expected = '::: {title="&#34;x&#34;"}\n:::\n\n[b](c "\\"x\\"")'
    assert translate_by_table(text, {"a": '"x"'}) == expected


@given(st.integers())
def test_any_translation_preserves_admonition_structure(seed):
    def list_blocks(text):
        page = html.fromstring(markdown.markdown(text, extensions=["admonition"]))
        return [
            (element.tag, element.get("class"), element.getparent().tag)
            for element in page.iter("div", "p", "pre")
        ]

    rng = random.Random(seed)
    words = [word for word in ADVERSARIAL_WORDS if not {"<", "#"} & set(word)] + ["!!!", "note", "sehr" * 9]
    text = '!!! note "Hot"\n\n    Do not touch\n    the lid.\n\n        code\n\nAfter.\n'
    translation = translate(text, lambda source: randomize_text(source, rng, words))
    assert list_blocks(translation) == list_blocks(text), translation


@pytest.mark.parametrize(
    ("text", "table", "expected"),
    [
        (
            "## Clean it ##\n\n[1](#clean-it)",
            {"Clean it": "Putzen"},
            '## Putzen<a id="clean-it"></a> ##\n\n[1](#clean-it)',
        ),
        ("# FAQ\n\n# Use {#use}", {"Use": "Nutzen"}, "# FAQ\n\n# Nutzen {#use}"),
        ("> Use\r\n> ---", {"Use": "Nutzen"}, '> Nutzen<a id="use"></a>\r\n> ---'),
        ("<h2 align=left>Use</h2>", {"Use": "Nutzen"}, '<h2 align=left>Nutzen<a id="use"></a></h2>'),
        ('# Use <a id="use"></a>', {"Use": "Nutzen"}, '# Nutzen <a id="use"></a><a id="use-"></a>'),
        ("# Q & A?", {"Q & A?": "Fragen"}, '# Fragen<a id="q--a"></a><a id="q-a"></a>'),
        ("# Use\n# Use", {"Use": "So"}, '# So<a id="use"></a>\n# So<a id="use-1"></a><a id="use_1"></a>'),
        ("# 1 Use\n[1](#use)", {"1 Use": "So"}, '# So<a id="1-use"></a><a id="use"></a>\n[1](#use)'),
        # The new ID of the first heading would shadow the second.
        (
            "# Poison\n# Gift",
            {"Poison": "Gift", "Gift": "Gabe"},
            '# Gift <a id="poison"></a>\n# Gabe<a id="gift"></a>',
        ),
        ("# Use\n[[#use|1]] `[[#Use]]`", {"Use": "So"}, "# So\n[[#So|1]] `[[#Use]]`"),
    ],
    ids=range(10),
)
def test_translated_heading_preserves_its_id(text, table, expected):
    assert translate_by_table(text, table) == expected


def test_mkdocs_ids_resolve_to_the_same_headings():
    def locate_ids(text):
        page = html.fromstring(markdown.markdown(text, extensions=["toc"]))
        return {
            heading_id: index for index, heading in enumerate(page) for heading_id in heading.xpath(".//@id")
        }

    text = "# The `run()` call\n## Café, tea & more\n## [Notes](a.md)\n## Notes\n### What's *new* in 2.0?\n"
    rng = random.Random(0)
    translation = translate(text, lambda source: randomize_text(source, rng, ["Wort", "Öl"]))
    assert len(locate_ids(text)) == 5
    assert locate_ids(text).items() <= locate_ids(translation).items()


def test_cross_page_wiki_heading_link_warns():
    (warning,) = run_format(
        read_markdown, b"Text\n\nSee [[Plan#Goals]], [[Plan#^a1]], ![[a.pdf#page=2]].", to_uppercase
    ).notes
    assert warning == "line 3: update the heading in [[Plan#Goals]] if Plan is translated."


@pytest.mark.parametrize(
    "template",
    [
        "---\ntitle: @ # note\nslug: hot lid\ntags: [hot]\nseo: {description: '@'}\nsummary: 12\n---\n@",
        '\ufeff---\r\nname: 😀\r\nsidebar_label: &a "@"\r\nTitle: *a\r\nitems:\r\n- caption: @\r\n...\r\n',
        '+++\ntitle = "@" # note\ndate = 2020-01-01\n\n[[images]]\nalt = "@"\nsrc = "hot lid"\n+++\n',
    ],
    ids=range(3),
)
def test_displayed_front_matter_is_translated(template):
    assert translate(template.replace("@", "hot lid")) == template.replace("@", "HOT LID")


@given(
    st.sampled_from(
        ["title: a", "title: 'a'", 'title: "a"', "title: >-\n  a\n", "{title: a}", "title = 'a'"]
    ),
    st.lists(
        st.sampled_from([*ADVERSARIAL_WORDS, ": ", " #", ", ", "no", "12", "\x7f", "---", "&a", "\xa0."]),
        min_size=1,
    ),
)
def test_any_translation_is_valid_front_matter(field, words):
    marker, load = ("+++", tomllib.loads) if "=" in field else ("---", yaml.safe_load)
    title = "".join(words).strip()
    lines = translate_by_table(f"{marker}\n{field}\n{marker}", {"a": title}).split("\n")
    assert load("\n".join(lines[1:-1])) == {"title": title}


def test_invalid_front_matter_is_unchanged_with_warning():
    output = run_format(read_markdown, b"---\ntitle: a: b\n---\nText", to_uppercase)
    assert output == (
        b"---\ntitle: a: b\n---\nTEXT",
        ["line 1: the front matter is not valid YAML, so it is not translated."],
    )


def test_default_model_preserves_wiki_links_and_citations(base):
    text = "See [[Main page]] and [@smith2020, p. 4].\n\n![[garden plan.png]]\n"
    words = base.translate_bytes(text.encode(), "a.md").data.decode().partition(" [[")
    assert words[0] != "See"
    assert words[2] == "Main page]] und [@smith2020, p. 4].\n\n![[garden plan.png]]\n"
