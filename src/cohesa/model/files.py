"""A model's files, from a local directory or the Hugging Face Hub. Cached files need no network."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache
from huggingface_hub.utils import validate_repo_id

from cohesa.errors import CohesaError, summarize_error

# Some proxies' guides set HF_HUB_ETAG_TIMEOUT=1500000000, which overflows the HTTP client's poll timeout.
MAX_TIMEOUT = 86_400  # seconds
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT)


class ModelFiles:
    def __init__(self, name: str, revision: str | None = None) -> None:
        """`revision` is a Hugging Face commit hash; None selects the main branch. A directory ignores it."""
        self.name, self.revision = name, revision
        self.directory = Path(name) if Path(name).is_dir() else None
        if not self.directory:
            try:
                validate_repo_id(name)
            except errors.HFValidationError:
                raise CohesaError(f"There is no model folder {name}. Check the path.") from None

    def find_file(self, *names: str) -> Path | None:
        """Return the path of the first of `names` that exists, downloading it if necessary."""
        if self.directory:
            return next((path for name in names if (path := self.directory / name).is_file()), None)
        cached = {name: try_to_load_from_cache(self.name, name, revision=self.revision) for name in names}
        for cached_path in cached.values():
            if isinstance(cached_path, str):
                return Path(cached_path)
        for name in (name for name in names if cached[name] is None):  # skips the files cached as absent
            try:
                return Path(hf_hub_download(self.name, name, revision=self.revision))
            except errors.RemoteEntryNotFoundError:
                continue
            except Exception as error:
                raise self._build_fetch_error(error) from error
        return None

    def require_file(self, *names: str) -> Path:
        if path := self.find_file(*names):
            return path
        raise self.build_damage_error(f"it has no {' or '.join(names)}")

    def resolve_revision(self) -> str | None:
        """The commit hash that the files come from, or None for a local directory."""
        # The Hugging Face cache stores a file as snapshots/<commit hash>/<name>.
        return None if self.directory else self.require_file("config.json").parent.name

    def read_json(self, name: str) -> dict[str, Any]:
        with self.wrap_read_errors(name):
            return {**json.loads(self.require_file(name).read_bytes())}

    @contextmanager
    def wrap_read_errors(self, description: str) -> Iterator[None]:
        """Convert any parser exception in the block into a one-line CohesaError about `description`."""
        try:
            yield
        except (CohesaError, MemoryError):
            raise
        except Exception as error:
            cause = (
                f"{error} is missing or unknown" if isinstance(error, KeyError) else summarize_error(error)
            )
            raise self.build_damage_error(f"cannot read {description} ({cause})") from error

    def build_damage_error(self, cause: str) -> CohesaError:
        remedy = "Copy it again" if self.directory else "Delete it from the Hugging Face cache and retry"
        return CohesaError(f"The model {self.name} is damaged: {cause}. {remedy}, or choose another model.")

    def _build_fetch_error(self, error: Exception) -> CohesaError:
        if isinstance(error, errors.RepositoryNotFoundError):
            cause = "there is no such directory or public Hugging Face model. Check the name"
        elif isinstance(error, OSError) and error.errno:
            cause = f"{error.strerror}. Check the Hugging Face cache directory"
        else:
            cause = "it is not cached, and Hugging Face did not serve it. Check the name and your connection"
        model = f"{self.name} at revision {self.revision}" if self.revision else self.name
        return CohesaError(f"Cannot fetch the model {model}: {cause}, or pass a directory to --model.")
