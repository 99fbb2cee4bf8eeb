"""A cell without words bypasses the model, but its number is still localized."""

from html import unescape

import pytest

TABLES = {
    "md": "| Version | Price |\n|---|---|\n| {} | **{}** |\n| {} | {} |\n",
    "html": "<table><tr><th>Version<th>Price<tr><td>{}<td><b>{}</b><tr><td>{}<td>{}</table>",
}


@pytest.mark.parametrize("extension", TABLES)
def test_amounts_are_localized_and_versions_are_unchanged(small, extension):
    source = TABLES[extension].format("3.10", "2,300", "4.2", "$1,250.50")
    expected = TABLES[extension].replace("Price", "Preis").format("3.10", "2.300", "4.2", "1.250,50\u00a0$")
    assert unescape(small.translate_bytes(source.encode(), f"table.{extension}").data.decode()) == expected


def test_columns_of_plain_text_are_localized(small):
    assert small.translate("1,250.50\n\n2026\n\n06/07/2026\n") == "1.250,50\n\n2026\n\n06/07/2026\n"
