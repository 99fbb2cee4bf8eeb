"""File formats: each extracts segments and writes their translations back, independently of the model."""

from importlib import import_module
from pathlib import Path

from cohesa.errors import CohesaError
from cohesa.formats.document import Reader

# Format name -> (module that defines `read_<format>`, extensions). Modules are imported lazily.
FORMATS = {
    "plain": ("plain", ".txt .text"),
    "lines": ("lines", ""),
    "srt": ("subtitles", ".srt"),
    "vtt": ("subtitles", ".vtt"),
    "ass": ("subtitles", ".ass .ssa"),
    "markdown": ("markdown", ".md .markdown"),
    "html": ("html", ".html .htm .xhtml .xht"),
    "epub": ("epub", ".epub"),
    "docx": ("docx", ".docx"),
    "po": ("po", ".po .pot"),
    "xliff": ("xliff", ".xlf .xliff"),
}
FORMAT_BY_EXTENSION = {suffix: name for name, (_, suffixes) in FORMATS.items() for suffix in suffixes.split()}
BINARY_FORMATS = {"epub", "docx"}


def detect_format(path: Path) -> str:
    """Return the format name for the extension of `path`; "plain" if it has none, as in `README` or `-`."""
    _, dot, extension = path.name.lower().rpartition(".")  # unlike `Path.suffix`, this covers `.env`
    if not dot:
        return "plain"
    if dot + extension not in FORMAT_BY_EXTENSION:
        raise CohesaError(
            f"{path}: .{extension} files are not supported. "
            f"Save it as one of {' '.join(FORMAT_BY_EXTENSION)}, "
            "or give --format (plain for prose, lines for one sentence a line)."
        )
    return FORMAT_BY_EXTENSION[dot + extension]


def get_reader(name: str) -> Reader:
    if name not in FORMATS:
        raise CohesaError(f"Unknown format {name!r}. Use one of: {', '.join(FORMATS)}.")
    return getattr(import_module(f"cohesa.formats.{FORMATS[name][0]}"), f"read_{name}")
