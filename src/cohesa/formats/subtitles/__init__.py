"""Subtitles: splits cues into fragments, joins those into sentences, and redistributes the translations."""

from cohesa.formats.subtitles.ass import read_ass
from cohesa.formats.subtitles.srt import read_srt
from cohesa.formats.subtitles.vtt import read_vtt

__all__ = ["read_ass", "read_srt", "read_vtt"]
