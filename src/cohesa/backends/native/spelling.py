"""Restores letters of the target language that a vocabulary lacks.

T5 has no Ä, Ö or œ. In training it read an unknown token for them, or nothing, and so it generates
"<unk>l" or "l" for "Öl". The surrounding letters determine the missing one.
"""

import re

from cohesa.model.tokenizer import UNKNOWN_CHARACTER

# The contexts of each letter, with `_` for the letter. The first match wins.
_LETTER_CONTEXTS = {
    "de": {
        "Ö": r"\b_(?i:l(?!te[rs])|ff(?![ci])|f[ec]|st(?:er|l|ro)|k|d(?!i)|se\b|sen\b|rt|z|no|hr\b)"
        r"|\b_[A-Z]{2,3}\b|L_S|M_G|K_[NR]|H_[HR]|GR_[Sß]|F_[RF]|V_L|W_R|R_[MF]|T_T|[ZS]_[SN]",
        "Ä": r"\b_[a-zäöüß]|[A-Z]_|_[A-Z]",
    },
    "fr": {
        "Ç": r"\b_[aA]\b|[A-Z]_(?:AIS|ON|U)",
        "Ê": r"\b_(?i:tre|tes)|[A-Z]_[TM]",
        "Â": r"\b_(?i:g[eé]|[mn]es?\b)",
        "Œ": r"(?:^|[.!?] )_(?:u[vfrd]|il)|\b_dipe|_(?:U[VRFD]|IL)",
        "œ": r"(?:\b|(?i:[bcfhmnsv]))_(?:u|il|st|so|d[eè]|no|cu)|f_t|c_l",
        "ë": r"(?:Isra|No|Rapha|Micha|Isma|Jo|Ga)_l|gu_s?\b|[cC]ano_|Citro_",
        "ï": r"[aouAO]_",
        "À": r"(?:^|[.!?:«\"] ?)_ |[A-Z] _ [A-Z]|DÉJ_|\bL_\b",
        "È": r"[A-Z]_[A-Z]|\b_[vr]e\b",
    },
    "ro": {"Ț": r"\b_(?:[aă]r|in|es|el)|[A-Z]_I", "Ș": r"\b_[a-zăâ]|\b_I\b", "Ă": r"[A-Z]_"},
}
# Non-words that result from a dropped letter. The empty group marks its offset.
_DROPPED_LETTER_PATTERNS = {
    "de": r"\b()(?:l[bcdfgkmpqrstvwz]\w{3}|ff(?:n|entl)|nder[nut]|rzt|rger|rmel|hnlich|uß?er(?:ung|st\b)|mter"
    r"|sterreich|gypte|thiopi|sthetik|quator|quivalen|pfel\b|ko(?:log|nom|syst))",
    "fr": r"\b(?:()(?:uvr|ufs?\b)|[cC]()urs?\b|(?:Isra|No)()l\b|man()uvr|[vn]()u[xd]s?\b)",
}
_UNKNOWN_IN_WORD = re.compile(rf"(\w*){UNKNOWN_CHARACTER}(?=(\w*))")


def restore_missing_letters(text: str, source: str, language: str) -> str:
    """Return `text` with each `UNKNOWN` replaced or removed."""

    def mark_dropped_letter(word: re.Match[str]) -> str:
        offset = word.start(word.lastindex or 0) - word.start()
        copied = re.search(rf"\b{word[0]}", source)
        return word[0] if copied else word[0][:offset] + UNKNOWN_CHARACTER + word[0][offset:]

    def guess_letter(match: re.Match[str]) -> str:
        before, after = (part.replace("_", " ") for part in (text[: match.end(1)], text[match.end() :]))
        marked = f"{before}_{after}".replace(UNKNOWN_CHARACTER, "x")
        letters = (
            letter
            for letter, pattern in _LETTER_CONTEXTS.get(language, {}).items()
            if re.search(pattern, marked)
        )
        # The model may give a name, such as "Francois", an accent that it cannot write.
        name = re.search(rf"\b{match[1]}(\w){match[2]}\b", source) if match[1] else None
        return match[1] + next(letters, name[1] if name else "")

    if language == "fr":  # From pages in the wrong encoding, it has learned "MatiÃ¨res" and "Ã©tÃ©".
        text = re.sub(rf"(?<=\w){UNKNOWN_CHARACTER} {UNKNOWN_CHARACTER}(?=\w)", "è", text).replace(
            2 * UNKNOWN_CHARACTER, "é"
        )
    if language in _DROPPED_LETTER_PATTERNS:
        text = re.sub(
            f"(?<!{UNKNOWN_CHARACTER}){_DROPPED_LETTER_PATTERNS[language]}", mark_dropped_letter, text
        )
    return _UNKNOWN_IN_WORD.sub(guess_letter, text)
