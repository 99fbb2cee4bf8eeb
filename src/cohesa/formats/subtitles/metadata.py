"""Detects metadata cues: JSON, and the file names of a thumbnail track."""

import json
import re
from collections.abc import Sequence

from cohesa.formats.subtitles.cue import Cue

_KIND = re.compile(r"(?i)[\r\n]Kind:[ \t]*metadata\b")
_MEDIA_FILE = re.compile(
    r"(?i)[^\r\n]+\.(?:jpe?g|png|gif|webp|avif|bmp|svg|mp[34]|webm|json)(?:\?\S*)?(?P<region>#xywh=\S+)?"
    r"|data:\w+/\S+"
)


def drop_metadata(cues: Sequence[Cue], text: str, header_end: int) -> list[Cue]:
    """Return the cues that contain speech. `text` is the whole file."""
    payloads = [text[cue.start : cue.end].strip() for cue in cues]
    if _KIND.search(text, 0, header_end) or all(map(_MEDIA_FILE.fullmatch, payloads)):
        return []
    return [cue for cue, payload in zip(cues, payloads) if not _is_data(payload)]


def _is_data(payload: str) -> bool:
    if "." in payload and (file := _MEDIA_FILE.fullmatch(payload)):
        return bool(file["region"]) or " " not in payload
    try:
        return payload.startswith(("{", "[")) and json.loads(payload) is not None
    except (ValueError, RecursionError):
        return False
