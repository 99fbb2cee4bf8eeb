"""Advanced SubStation Alpha, and the older SubStation Alpha."""

import re
from collections.abc import Iterator

from cohesa.errors import CohesaError
from cohesa.formats.document import Parsed, Settings
from cohesa.formats.subtitles.cue import LINE, TIME, Cue, seconds
from cohesa.formats.subtitles.glyphs import Builder
from cohesa.formats.subtitles.overrides import add_text, escape
from cohesa.formats.subtitles.script import Script, parse
from cohesa.text.files import to_text

FIELDS = ["layer", "start", "end", "style", "name", "marginl", "marginr", "marginv", "effect", "text"]
_SECTION = re.compile(r"(?i)\s*\[(?:script info|events)\]")
_TIME = re.compile(rf"\s*(-?)({TIME})\s*")
_PLACED = re.compile(r"\\(?:pos|move)\([^()]*\)")


def read_ass(data: bytes, name: str, settings: Settings) -> Parsed:
    text = to_text(data, name)
    cues = list(_cues(text, name))
    header = cues[0].start if cues else len(text)
    cues.sort(key=lambda cue: cue.shown)  # Editors often group events by style.
    return parse(Script(data, text, cues, escape, header), settings)


def _cues(text: str, name: str) -> Iterator[Cue]:
    fields, recognized = FIELDS, not text.strip()
    for number, line in enumerate(LINE.finditer(text), 1):
        kind, _, rest = line[1].partition(":")
        kind = kind.strip().lower()
        recognized = recognized or bool(_SECTION.match(line[1]))
        if kind == "format":
            listed = rest.lower().replace("actor", "name").replace(" ", "").strip().split(",")
            fields = listed if listed[-1] == "text" else fields  # Styles have a format too.
        elif kind == "dialogue":
            place = f"{name}, line {number}"
            event = dict(zip(fields, rest.split(",", len(fields) - 1)))
            shown, hidden = (_TIME.fullmatch(event.get(field, "")) for field in ("start", "end"))
            if "text" not in event or not shown or not hidden:
                raise CohesaError(f"{place}: the event is damaged. Give it the fields of the Format line.")
            if event.get("effect") == "fx":  # made by a karaoke template, one event for each syllable
                continue
            builder = Builder(place)
            add_text(builder, event["text"])
            track = [event.get(field, "").strip() for field in ("layer", "style", "name")]
            track += _PLACED.findall(event["text"])
            start, end = line.end(1) - len(event["text"]), line.end(1)
            times = [0.0 if time[1] else seconds(time[2]) for time in (shown, hidden)]
            yield Cue(f"line {number}", start, end, times[0], times[1], builder.finish(), r"\N", tuple(track))
    if not recognized:
        raise CohesaError(f"{name} has no [Events] section, so it is not ASS or SSA. Check its extension.")
