from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    directory = Path(__file__).parents[2] / "shared"
    if not (directory / "data").is_dir():
        pytest.skip("needs the reference data in ../shared")
    return directory


@pytest.fixture(scope="session")
def small():
    from cohesa import Translator

    return Translator(target="de", model="small", device="cpu")


@pytest.fixture(scope="session")
def base():
    from cohesa import Translator

    return Translator(device="cpu")


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Return a function from a model family to the directory of a tiny checkpoint."""
    import tiny

    @cache
    def get_directory(family):
        directory = tmp_path_factory.mktemp(family)
        tiny.save_checkpoint(family, directory)
        return directory

    return get_directory


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    """Keep prepared corpora and models out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COHESA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
