import pytest

from cohesa.corpus import Corpus


@pytest.fixture
def make_corpus(tmp_path):
    """Return a function that writes `files` and opens the first one as a Corpus."""

    def create_corpus(files, source="en", target="de", **options):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        options = {option: tmp_path / name for option, name in options.items()}
        return Corpus(tmp_path / next(iter(files)), source, target, **options)

    return create_corpus
