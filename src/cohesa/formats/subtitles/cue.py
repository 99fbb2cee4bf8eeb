"""Cues and timestamps, independent of the subtitle format."""

import re
from typing import NamedTuple

from cohesa.formats.subtitles.glyphs import Glyph

MIN_READABLE_DURATION = 0.05  # seconds; a shorter cue is a transition between two others
MAX_GAP_SECONDS, MAX_OVERLAP_SECONDS = 2.0, 0.5  # between consecutive cues
TIME = r"(?:\d{1,4}:)?\d{1,4}:\d{1,2}(?:[,.:]\d{1,9})?"
LINE = re.compile(r"([^\r\n]*)(\r{0,2}\n|\r|\Z)")


class Cue(NamedTuple):
    location: str
    start: int  # file offset of its text
    end: int
    start_time: float  # seconds
    end_time: float
    glyphs: list[Glyph]
    line_break: str
    track: tuple[str, ...] = ()  # Sentences continue only within a track.

    @property
    def duration(self) -> float:
        return self.end_time - self.start_time

    def is_followed_by(self, cue: "Cue") -> bool:
        gap = cue.start_time - self.end_time
        return self.track == cue.track and -MAX_OVERLAP_SECONDS <= gap <= MAX_GAP_SECONDS


def parse_timestamp(time: str) -> float:
    units = re.split("[:,.]", time)
    fraction = units.pop() if len(units) == 4 or "," in time or "." in time else "0"
    return sum(int(unit) * 60**power for power, unit in enumerate(reversed(units))) + float(f"0.{fraction}")
