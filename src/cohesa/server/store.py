"""A bounded in-memory store. When it is full, it rejects new items and evicts none."""

import asyncio
from collections.abc import Iterator
from uuid import uuid4

from starlette.exceptions import HTTPException


class Store[T]:
    """Lookups are thread-safe. Only the event loop may call the other methods."""

    def __init__(self, item_type: str, capacity: int, min_size: int, overflow_error: tuple[int, str]) -> None:
        """An item counts as at least `min_size`. `overflow_error` is an HTTP status and a message."""
        self.item_type, self.overflow_error = item_type, overflow_error
        self.capacity, self.min_size = capacity, min_size
        self._items: dict[str, tuple[T, int]] = {}

    def __iter__(self) -> Iterator[tuple[str, T]]:
        return ((item_id, item) for item_id, (item, _) in self._items.items())

    def __getitem__(self, item_id: str) -> T:
        if not (entry := self._items.get(item_id)):
            raise HTTPException(404, f"There is no such {self.item_type}, or it was removed. Send it again.")
        return entry[0]

    def check_capacity(self, size: int) -> None:
        used_size = sum(item_size for _, item_size in self._items.values())
        if used_size + max(size, self.min_size) > self.capacity:
            raise HTTPException(*self.overflow_error)

    def add(self, item: T, size: int) -> str:
        """Return the item's random ID."""
        self.check_capacity(size)
        item_id = str(uuid4())
        self._items[item_id] = item, max(size, self.min_size)
        return item_id

    def remove(self, item_id: str) -> None:
        self._items.pop(item_id, None)

    def expire(self, item_id: str, ttl_seconds: float) -> None:
        asyncio.get_running_loop().call_later(ttl_seconds, self.remove, item_id)
