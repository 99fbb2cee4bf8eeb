"""Translations that a user has corrected in an exported file."""

from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path

from cohesa.formats.document import Settings
from cohesa.formats.exchange import normalize_source, read_exchange
from cohesa.text.files import read_bytes


class Corrections:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._files = read_exchange(read_bytes(path), str(path), settings)
        all_pairs = (pair for _, pairs in self._files for pair in pairs)
        self._targets = {normalize_source(source): target for source, target in all_pairs}

    def create_lookup(self, name: str) -> Callable[[str], str | None]:
        """Return a lookup for file `name`. A repeated sentence gets its corrections in order."""
        file_pairs = [pairs for file_name, pairs in self._files if file_name == name]
        queues = defaultdict[str, deque[str]](deque)
        for pairs in file_pairs or [pairs for _, pairs in self._files]:
            for source, target in pairs:
                queues[normalize_source(source)].append(target)

        def get_correction(sentence: str) -> str | None:
            queue = queues.get(normalize_source(sentence))
            target = queue.popleft() if queue else self._targets.get(normalize_source(sentence))
            return (target and " ".join(target.replace("\t", " ").splitlines()).strip()) or None

        return get_correction
