import json
import sys
from argparse import ArgumentParser

import lxml.html
import pytest

from cohesa.cli import links
from cohesa.errors import CohesaError

TEXT = "Amy went to the party. She sat with Sara.\n"
EXPECTED_OUTPUT = (
    "   1  Amy went to the party.\n   2  She sat with Sara.\n        She -> coreference: Amy (1)\n"
)


@pytest.fixture
def run_links(tmp_path, capsys):
    def run_command(text, *flags, name="in.txt", encoding="utf-8", only="grammatical"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        links.add_arguments(parser := ArgumentParser())
        links.run(parser.parse_args([str(tmp_path / name), "--only", only, *map(str, flags)]))
        return capsys.readouterr().out

    return run_command


def test_plain_text_lines_and_corpora_agree(run_links):
    assert run_links(TEXT) == run_links(TEXT, encoding="utf-16") == EXPECTED_OUTPUT
    assert run_links(TEXT.replace(". ", ".\r\n"), "--lines") == EXPECTED_OUTPUT
    assert (
        run_links("a\tAmy went to the party.\tX\na\tShe sat with Sara.\tY\n", name="in.TSV")
        == EXPECTED_OUTPUT
    )


def test_links_stay_inside_a_document(run_links):
    assert "->" not in run_links(TEXT.replace(". ", ".\n\n"), "--lines")


def test_json(run_links):
    result = json.loads(
        run_links("Die Häuser.\nEin Haus.\n\nGut.", "--json", "--lines", "--from", "de", only="lexical")
    )
    assert result["kinds"] == ["repetition"]
    assert [document["links"] for document in result["documents"]] == [
        [
            {
                "word": {"text": "Haus", "sentence": 1, "start": 4, "end": 8},
                "earlier": {"text": "Häuser", "sentence": 0, "start": 4, "end": 10},
                "kind": "repetition",
            }
        ],
        [],
    ]


def test_html_escapes_text(run_links, tmp_path):
    lines = ["Amy left.", 'She typed <script>alert("&amp;")</script>.']
    run_links("\n".join(lines), "--lines", "-o", tmp_path / "out.HTML")
    page = lxml.html.parse(tmp_path / "out.HTML").getroot()
    assert [item.text_content() for item in page.iter("li")] == lines
    assert len(page.xpath("//script")) == 1 and not page.xpath("//@src | //@href")
    [word] = page.xpath("//*[@data-to]")
    assert (word.text, page.get_element_by_id(word.get("data-to")).text) == ("She", "Amy")


def test_terminal_output_strips_input_escape_codes(run_links, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    output = run_links(
        "Amy went to the party on her own.\nShe sat \x1b[2J down.", "--lines", encoding="utf-8-sig"
    )
    assert "\x1b[1;35mShe\x1b[0m sat  [2J down." in output


def test_invalid_input_is_rejected(run_links, tmp_path):
    with pytest.raises(CohesaError, match="also an input"):
        run_links(TEXT, "-o", tmp_path / "in.txt")
    with pytest.raises(CohesaError, match="is empty"):
        run_links("\n")
    with pytest.raises(CohesaError, match="--chains"):
        run_links(TEXT, "--from", "de")
