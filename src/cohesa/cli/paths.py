"""Maps the command line's inputs to (source, target) file pairs."""

import logging
import mimetypes
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from cohesa.errors import CohesaError
from cohesa.formats import FORMAT_BY_EXTENSION
from cohesa.text.files import STDIO_PATH

_PATH_SEPARATORS = ("/", os.sep)
_MEDIA_TYPES = ("image/", "audio/", "video/", "font/")

log = logging.getLogger(__name__)


def is_output_directory(inputs: list[Path], output: str | None) -> bool:
    has_many_inputs = len(inputs) > 1 or inputs[0].is_dir()
    return output is not None and (
        has_many_inputs or Path(output).is_dir() or output.endswith(_PATH_SEPARATORS)
    )


def plan_files(
    inputs: list[Path], output: str | None, language: str, excluded: Collection[Path] = ()
) -> list[tuple[Path, Path]]:
    """Files in a directory keep their names, which links may use. Other files get `language` as a suffix.

    Files in `excluded`, such as the job's export, are skipped in directories.
    """
    if len(inputs) == 1 and not inputs[0].is_dir() and not is_output_directory(inputs, output):
        return [(inputs[0], Path(output or STDIO_PATH))]
    if STDIO_PATH in (*inputs, Path(output or "")):
        raise CohesaError("Standard input and output take one text. Give one input, and a file or no -o.")
    if output and Path(output).is_file():
        raise CohesaError(f"{output} is a file, but several inputs need a directory. Give one to -o.")
    files = []
    for source in inputs:
        if not source.is_dir():
            suffix = ".po" if source.suffix.lower() == ".pot" else source.suffix
            files.append((source, Path(output or source.parent, f"{source.stem}.{language}{suffix}")))
        elif output is None:
            raise CohesaError(f"{source} is a directory. Give an output directory with -o.")
        else:
            output_directory = Path(output, source.resolve().name if len(inputs) > 1 else "")
            documents = _find_documents(source, {path.resolve() for path in (Path(output), *excluded)})
            if not documents:
                extensions = " ".join(FORMAT_BY_EXTENSION)
                raise CohesaError(f"{source} has no file that ends in {extensions}. Name the files.")
            files += [(path, output_directory / path.relative_to(source)) for path in documents]
    return files


def _find_documents(directory: Path, excluded: Collection[Path]) -> list[Path]:
    """Return the files in a supported format, and log the others."""
    documents, media_count = [], 0
    skipped = defaultdict[str, list[str]](list)
    for path in _walk_directory(directory, excluded):
        if not path.is_file():
            skipped["link to a directory" if path.is_dir() else "not a regular file"].append(str(path))
        elif path.suffix.lower() in FORMAT_BY_EXTENSION:
            documents.append(path)
        elif (mimetypes.guess_type(path)[0] or "").startswith(_MEDIA_TYPES):
            media_count += 1
        else:
            reason = f"unsupported format {path.suffix.lower()}" if path.suffix else "no extension"
            skipped[reason].append(str(path))
    for reason, paths in skipped.items():
        log.warning("Skipped (%s): %s", reason, ", ".join(paths))
    if media_count:
        log.warning("Skipped (image, audio, video or font): %d of the files in %s", media_count, directory)
    return documents


def _walk_directory(directory: Path, excluded: Collection[Path]) -> Iterator[Path]:
    """Skip hidden files and Word's lock files."""
    for path in sorted(directory.iterdir()):
        if path.name.startswith((".", "~$")) or path.resolve() in excluded:
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk_directory(path, excluded)
        else:
            yield path
