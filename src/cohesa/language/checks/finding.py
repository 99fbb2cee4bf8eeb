"""The result of looking for one fact of a sentence in its translation."""

from enum import Enum, auto
from typing import NamedTuple

from cohesa.text.numbers.numerals import Span

MAX_FACT_COUNT = 100  # per sentence, since pairing is quadratic; longer ones are translated in parts


class Status(Enum):
    PRESERVED = auto()
    CONVERTED = auto()  # about the same amount in another unit
    CHANGED = auto()


class Finding(NamedTuple):
    expected: Span  # the fact's offsets in the source, and its text in the target language
    status: Status
    edits: tuple[Span, ...] = ()  # to the translation; they may not repair all that has changed
