"""Detects the formality (T-V distinction) of German and French translations from English."""

import re
from typing import Literal

Formality = Literal["formal", "informal"]
FORMALITIES: tuple[Formality, ...] = ("formal", "informal")

_ENDING = "(?:e[mnrs]?)?"
_PRONOUNS: dict[str, dict[Formality, str]] = {
    "de": {
        "formal": rf"(?<=[\w,] )(?:Sie|Ihr{_ENDING})|Ihnen",
        "informal": rf"(?i:du|dich|dir|dein{_ENDING}|euch|euer|eure[mnrs]?)",
    },
    "fr": {
        "formal": r"(?i:(?<!rendez-)vous|votre|vos|vôtres?)",
        "informal": r"(?i:tu|te|toi|(?<!\ble )(?<!\bun )(?<!\bdu )(?<!\bce )ton|ta|tes|(?<!-)t(?=['’]))",
    },
}
# A model keeps one formality within a sentence, so a forced (source, target) prefix determines it.
FORMAL_PREFIXES = {
    "de": [("I tell you:", "Ich sage Ihnen:"), ("You know,", "Wissen Sie,")],
    "fr": [("I tell you:", "Je vous le dis :"), ("You know,", "Vous savez,")],
}
INFORMAL_PRONOUNS = {
    "de": ("du", "Du", "dich", "Dich", "dir", "Dir", "dein", "deine", "deinen", "deinem", "deiner", "euch"),
    "fr": ("tu", "Tu", "te", "toi", "ton", "ta", "tes"),
}
_FIRST_PRONOUN = re.compile(r"(?i)\b(?:(your?)|she|her|they|their|it|its|these|those)\b")
_PLURAL_YOU = re.compile(
    r"(?i)\b(?:you (?:all|both|two|guys)|(?:all|both|each|some|many|any) of you|yourselves)\b"
)
_OPENING_SIE = re.compile(rf"(?:^|[.!?:] )\W*(?:Sie|Ihr{_ENDING})\b")
_FRENCH_VERB = re.compile(r"(?i)\b(?!(?:chez|assez|nez|rez|rendez-vous)\b)\w{2,}ez\b")


def detect_formality(source: str, translation: str, language: str) -> set[Formality]:
    """Return the formalities that `translation` uses."""
    if language == "fr" and _PLURAL_YOU.search(source):  # The informal plural is also "vous".
        return set()
    patterns = _PRONOUNS[language]
    detected = {level for level in FORMALITIES if re.search(rf"\b(?:{patterns[level]})\b", translation)}
    if language == "de":
        is_formal = _OPENING_SIE.search(translation) and is_first_pronoun_you(source)
    else:
        is_formal = any(match[0] not in source for match in _FRENCH_VERB.finditer(translation))
    return detected | {"formal"} if is_formal else detected


def is_first_pronoun_you(source: str) -> bool:
    """Disambiguates a sentence-initial "Sie" or "Ihr", which may also mean she, they or their."""
    return bool((first := _FIRST_PRONOUN.search(source)) and first[1])


def invert_formality(formality: Formality) -> Formality:
    return "informal" if formality == "formal" else "formal"


def supports_formality(source: str, target: str) -> bool:
    return source == "en" and target in _PRONOUNS
