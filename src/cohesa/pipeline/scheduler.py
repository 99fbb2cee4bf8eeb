"""Translates one document in parallel chunks, with the same result as translating it sequentially.

Each chunk starts with the context that exists at that time. A task that reaches the next chunk's boundary
continues, and retranslates each sentence whose context has changed. A sentence depends on a bounded number
of translations, so this repair soon ends.

With `draft_first`, retranslation is cheap: each sentence is a chunk, and is first translated without context.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate
from math import isqrt

from cohesa.backends.protocol import Context, DecodeTask

Translate = Callable[[str, Context], DecodeTask[str]]

PENDING: Context = (("", ""),)  # a sentinel that equals no real context
SORT_GROUP_SIZE = 128  # chunks. Adjacent chunks then run close in time, and hit the back end's caches.


class DocumentScheduler:
    def __init__(
        self,
        sources: Sequence[str],
        known: Sequence[str | None],
        context_size: int,
        translate: Callable[[int, Context], DecodeTask[str]],
        on_sentence: Callable[[], object] = lambda: None,
        *,
        target_context_size: int | None = None,
        initial_targets: Sequence[str] = (),
        needs_context: Callable[[str], bool] = lambda _: True,
        draft_first: bool = False,
    ) -> None:
        """A sentence gets `context_size` preceding sources, and the last `target_context_size` translations.

        `on_sentence` is called at a sentence's first translation. Until then, `initial_targets` are used.
        """
        self.sources, self.translate, self.on_sentence = sources, translate, on_sentence
        self.known, self.targets = known, list[str | None](initial_targets or known)
        self.context_size = context_size
        self.target_context_size = context_size if target_context_size is None else target_context_size
        self.pending_indices = [index for index, target in enumerate(known) if target is None]
        self._dependent_indices = {
            index for index in self.pending_indices if context_size and needs_context(sources[index])
        }
        self.draft_first = draft_first or not self._dependent_indices
        self._used_contexts: dict[int, Context | None] = dict.fromkeys(self.pending_indices)
        self._claimed_indices: set[int] = set()

    def get_chunk_starts(self, chunk_count: int) -> list[int]:
        """Split the pending sentences into chunks with about the same number of characters."""
        if self.draft_first:
            return self.pending_indices
        offsets = [0, *accumulate(len(self.sources[index]) for index in self.pending_indices)]
        starts = {bisect_left(offsets, offsets[-1] * chunk / chunk_count) for chunk in range(chunk_count)}
        return [self.pending_indices[start] for start in sorted(starts) if start < len(self.pending_indices)]

    def create_task(self, start: int) -> DecodeTask[None]:
        self._claimed_indices.add(start)  # before any task runs
        return self._translate_chunk(start)

    def _translate_chunk(self, index: int | None) -> DecodeTask[None]:
        while index is not None:
            self._claimed_indices.add(index)
            context = PENDING if self._is_blocked(index) else self.get_context(index)
            self.targets[index] = yield from self.translate(index, () if context is PENDING else context)
            if self._used_contexts[index] is None:
                self.on_sentence()
            self._used_contexts[index] = context
            self._claimed_indices.remove(index)
            index = self._find_next_stale(index) if self._dependent_indices else None

    def _find_next_stale(self, start: int) -> int | None:
        """Stop at a claimed sentence: its task checks that sentence and all later ones."""
        for index in range(start, len(self.sources)):
            if index in self._claimed_indices:
                break
            if self._is_stale(index):
                return None if self._is_blocked(index) else index
        return None

    def _is_stale(self, index: int) -> bool:
        return index in self._used_contexts and self._used_contexts[index] != self.get_context(index)

    def _is_blocked(self, index: int) -> bool:
        """Return True if a context sentence may still change. Its task then continues to `index`."""
        return self.draft_first and any(
            other in self._claimed_indices or self._is_stale(other)
            for other in self._get_context_range(index)
        )

    def _get_context_range(self, index: int) -> range:
        return range(max(0, index - self.context_size) if index in self._dependent_indices else index, index)

    def get_context(self, index: int) -> Context:
        indices = self._get_context_range(index)
        split = max(0, len(indices) - self.target_context_size)
        source_only = ((self.sources[other], self.known[other] or "") for other in indices[:split])
        # If the back end reads sources without translations, an untranslated sentence is context too.
        excluded_targets = ("",) if self.target_context_size < self.context_size else ("", None)
        translated = (
            (self.sources[other], self.targets[other] or "")
            for other in indices[split:]
            if self.targets[other] not in excluded_targets
        )
        return (*source_only, *translated)


def schedule_chunks(documents: Sequence[DocumentScheduler], max_chunks: int) -> list[DecodeTask[None]]:
    """Return a task for each chunk: in each group the longest first, so that the batch stays full."""
    total_count = sum(len(document.pending_indices) for document in documents)
    chunks = []
    for document in documents:
        size = len(document.pending_indices)
        # Chunk boundaries need repair only if a sentence depends on earlier translations.
        chunk_limit = isqrt(size) if document.target_context_size else size
        chunk_count = max(1, min(chunk_limit, max_chunks * size // max(total_count, 1)))
        for start in document.get_chunk_starts(chunk_count):
            length = len(document.sources[start]) if document.draft_first else size / chunk_count
            chunks.append((length, document.create_task(start)))
    order = sorted(
        range(len(chunks)),
        key=lambda index: (-((len(chunks) - 1 - index) // SORT_GROUP_SIZE), -chunks[index][0]),
    )
    return [chunks[index][1] for index in order]
