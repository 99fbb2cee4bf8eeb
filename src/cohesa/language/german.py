"""Rewrites German from "Sie" to "du", clause by clause, since T5 rarely conjugates for "du"."""

import re

from cohesa.cohesion.words import lemma
from cohesa.language.formality import is_first_pronoun_you

# Keyed by the suffix of the plural form, so that prefixed verbs match too.
IRREGULAR = """
    sind:bist seien:seist haben:hast werden:wirst wissen:weißt können:kannst müssen:musst dürfen:darfst
    wollen:willst mögen:magst fahren:fährst fallen:fällst fangen:fängst halten:hältst lassen:lässt
    laufen:läufst schlafen:schläfst schlagen:schlägst tragen:trägst wachsen:wächst waschen:wäschst
    laden:lädst raten:rätst stoßen:stößt graben:gräbst blasen:bläst treten:trittst
"""
IMPERATIVES = """
    seien:sei geben:gib nehmen:nimm sehen:sieh lesen:lies sprechen:sprich helfen:hilf treffen:triff
    essen:iss werfen:wirf sterben:stirb brechen:brich treten:tritt empfehlen:empfiehl befehlen:befiehl
    stehlen:stiehl werben:wirb stechen:stich lassen:lass haben:hab kommen:komm
"""
REGULAR = ("heiraten", "stalten", "schalten", "beinhalten", "auftragen", "antragen", "pressen", "anlassen")
SUBJECTS = {"ich", "wir", "er", "man"}
PREPOSITIONS = {"für", "an", "auf", "über", "um", "ohne", "gegen", "durch"}
FILLERS = {"bitte", "so", "dann", "also", "und", "aber", "oder", "jetzt", "nun"}
PARTICLES = {"bitte", "nicht", "doch", "mal", "einfach"}
OBJECTS = {"Ihnen": "dir", "Sie": "dich"}
DELETED = "\0"  # replaces the "Sie" of an imperative

_NO_IMPERATIVE = re.compile(
    r"(?i)(?:könn|konn|müss|muss|dürf|woll|soll|mög|möch|würd|wurd|hät|hat)t?en|w[aä]ren|sind"
)
_NO_VERB = re.compile(
    r"(?:d|w|k?ein|[ms]ein|dies|jen|welch|dess|der|den|ihn|geg|weg|neb|zwisch|ob|unt|morg|eb|all)en"
    r"|(?:gest|sond|f|inwief|sof|insof)ern"
)
_OBJECT = re.compile(
    r"(?:k?ein|dies|dein|jed|all)(?:e[ns]?)?|das|die|den|es|etwas|nichts|vor|vorstell\w+|[A-ZÄÖÜ]\w+"
)
_CLAUSE = re.compile(r"\b(?:(?!\b(?:und|oder|aber|sondern)\b(?! (?!Sie\b)[A-ZÄÖÜ]))[^,;:.!?()–—\"„“]|\.\b)+")
_WORD = re.compile(r"(\b\w[\w-]*)")
# An English clause that starts with none of these probably starts with a verb.
_ENGLISH_IMPERATIVE = re.compile(
    r"(?i)(?:^|[,;:] |\b(?:and|or|but|so|then) )\W*(?!(?:and|or|but|so|then|if|when|you|your|i|we"
    r"|he|she|it|they|the|an?|this|that|there|wh\w+|how|because|as|in|on|at|for|with|to)\b)[a-z]"
)


def rewrite_as_informal(source: str, translation: str) -> str:
    is_imperative = "?" not in translation and bool(_ENGLISH_IMPERATIVE.search(source))
    may_elide_subject = False  # True if the previous clause began with "du" and a verb

    def rewrite_match(clause: re.Match[str]) -> str:
        nonlocal may_elide_subject
        parts, before = _WORD.split(clause[0]), translation[: clause.start()]
        if not (words := parts[1::2]):
            return clause[0]
        is_initial = not _WORD.search(re.split("[.!?:]", before)[-1])
        is_ambiguous = is_initial and bool(re.fullmatch(r"Sie|Ihr\w{0,2}", words[0]))
        skip_count = int(is_ambiguous and not is_first_pronoun_you(source))
        rewritten = words[:skip_count] + _rewrite_clause(words[skip_count:], is_imperative)
        is_coordinated = may_elide_subject and before[-1:].isalpha()
        if is_coordinated and rewritten == words and _is_plural(words[0]) and words[1:]:
            has_subject = words[1] in SUBJECTS or (words[1] == "sie" and "they" in source.lower())
            rewritten[0] = words[0] if has_subject else _conjugate(words[0])
        may_elide_subject = "du" in rewritten[:3] and "du" not in words and any(map(_is_plural, words[:3]))
        if is_initial and words[0][0].isupper():
            rewritten[0] = rewritten[0][0].upper() + rewritten[0][1:]
        parts[1::2] = rewritten
        return "".join(parts).replace(f" {DELETED}", "")

    return _CLAUSE.sub(rewrite_match, translation)


def _rewrite_clause(words: list[str], is_imperative: bool) -> list[str]:
    rewritten = [OBJECTS.get(word) or re.sub(r"^Ihr(?=(?:e[mnrs]?)?$)", "dein", word) for word in words]
    pairs = enumerate(zip(["", *words], words))
    index = next((index for index, (left, word) in pairs if word == "Sie" and left not in PREPOSITIONS), None)
    if index is None or (verb_index := _find_verb(words, index)) is None:
        return rewritten
    is_verb_first = verb_index == index - 1 and _is_clause_initial(words, verb_index)
    if is_imperative and is_verb_first and not _NO_IMPERATIVE.fullmatch(words[verb_index]):
        rewritten[verb_index], rewritten[index] = _conjugate_imperative(words[verb_index]), DELETED
    else:
        rewritten[verb_index], rewritten[index] = _conjugate(words[verb_index]), "du"
    if "sich" in words:  # dative if the verb has another object
        reflexive_index = words.index("sich")
        following = (word for word in rewritten[reflexive_index + 1 :] if word not in {*PARTICLES, DELETED})
        rewritten[reflexive_index] = "dir" if _OBJECT.fullmatch(next(following, "")) else "dich"
    return rewritten


def _is_clause_initial(words: list[str], index: int) -> bool:
    return FILLERS.issuperset(word.lower() for word in words[:index])


def _find_verb(words: list[str], index: int) -> int | None:
    """Return the index of the verb of the "Sie" at `index`, or None if that is not a subject."""
    neighbors = words[max(0, index - 1) : index + 2]
    is_infinitive_clause = "zu" in words[-2:-1] and not any(map(_is_plural, neighbors))
    if is_infinitive_clause or not SUBJECTS.isdisjoint(word.lower() for word in words):
        return None
    if index and _is_plural(words[index - 1].lower() if index == 1 else words[index - 1]):
        return index - 1
    if _is_clause_initial(words, index) and any(map(_is_plural, words[index + 1 : index + 2])):
        return index + 1
    if any(word.endswith("t") and _is_verb(word) for word in words[:index]):  # another finite verb
        return None
    return len(words) - 1 if len(words) - 1 > index and _is_plural(words[-1]) else None


def _is_verb(word: str) -> bool:
    return word.islower() and lemma(word, "de").endswith("n")


def _is_plural(word: str) -> bool:
    if word in ("sind", "tun", "seien", "möchten"):
        return True
    return word.endswith(("en", "ern", "eln")) and _is_verb(word) and not _NO_VERB.fullmatch(word)


def _look_up_form(verb: str, table: str) -> str | None:
    for plural, form in (pair.split(":") for pair in table.split()):
        if verb.lower().endswith(plural) and not verb.lower().endswith(REGULAR):
            return verb[: -len(plural)] + form if len(verb) > len(plural) else form
    return None


def _conjugate(verb: str) -> str:
    if form := _look_up_form(verb, IRREGULAR):
        return form
    stem = _look_up_form(verb, IMPERATIVES) or re.sub("e?n$", "", verb)
    if re.search(r"(?:[dt]|[^aeiouäöülrhmn][mn]|ch[mn])$", stem):
        return stem + "est"
    return stem + ("t" if stem.endswith(("s", "ß", "x", "z")) else "st")


def _conjugate_imperative(verb: str) -> str:
    regular = re.sub("ern$", "ere", re.sub("eln$", "le", verb)).removesuffix("n")
    return _look_up_form(verb, IMPERATIVES) or regular
