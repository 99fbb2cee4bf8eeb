from pathlib import Path

import pytest

from cohesa import CohesaError
from cohesa.formats import detect_format


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a.TXT", "plain"), ("v1.2/README", "plain"), ("-", "plain"), ("a.en.srt", "srt"), (".md", "markdown")],
)
def test_extension_selects_format(name, expected):
    assert detect_format(Path(name)) == expected


@pytest.mark.parametrize(
    "name", ["a.strings", "a.properties", "a.INI", "a.mdx", "a.resx", "a.pdf", "a.md.j2", "news.en", ".env"]
)
def test_unknown_extension_is_rejected(name):
    with pytest.raises(CohesaError, match=f"^{name}: .* not supported.*--format"):
        detect_format(Path(name))
