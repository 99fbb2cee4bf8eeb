"""Rewrites a French sentence from "vous" to "tu"."""

import re
from collections.abc import Callable

from cohesa.cohesion.words import lemma

_IRREGULAR_PAIRS = """
    êtes:es avez:as allez:vas savez:sais pouvez:peux voulez:veux devez:dois valez:vaux buvez:bois
    mourez:meurs soyez:sois ayez:aies sachez:saches sachiez:saches puissiez:puisses fassiez:fasses
    asseyez:assieds étiez:étais
"""
IRREGULAR = dict(pair.split(":") for pair in _IRREGULAR_PAIRS.split())
# Pairs of infinitive suffix (other than -er) and second-person ending. The first match applies.
ENDINGS = """
    enir:iens ouvrir:ouvres ffrir:ffres ueillir:ueilles ourir:ours artir:ars sortir:sors entir:ens
    ormir:ors servir:sers cevoir:çois voir:vois indre:ins soudre:sous ttre:ts aître:ais aitre:ais ivre:is
    re:s ir:is
"""
CLITICS = {"ne", "n", "vous", "me", "m", "nous", "le", "la", "les", "l", "lui", "leur", "y", "en"}
BEFORE_TOI = re.compile(
    "à|de|pour|avec|chez|sans|sur|en|par|vers|contre|entre|devant|derrière|après|avant|selon|que|comme|est|et"
)

_WORD = re.compile(r"(\w+)")
_VERB = re.compile(r"(?i)(?!(?:chez|assez|nez|rez)$)\w{2,}ez|êtes|\w*faites|(?:re)?dites")
_VOWEL = "[aàâeéèêiîoôuyh]"
_SUBJUNCTIVE_TRIGGER = re.compile(
    r"(?i)\b(?:pour|afin|avant|bien|sans|faut|faudrait|veu[xt]|\w+rais|souhaite|moins|important|ce) que? $"
)


def rewrite_as_informal(source: str, translation: str, select_best: Callable[[list[str]], int]) -> str:
    """`select_best` returns the index of the likeliest candidate, which gives a noun's gender."""
    parts = _WORD.split(translation)
    words, gaps = [word.lower() for word in parts[1::2]], parts[::2]
    verbs = {index for index, word in enumerate(parts[1::2]) if _is_verb(words, index) and word not in source}
    edits, indicative = dict[int, str](), set[int]()  # by word index, like `verbs`
    for index, word in enumerate(words):
        if word == "vous" and (gaps[index] != "-" or index - 1 in verbs):
            edits[index], verb = _rewrite_pronoun(words, gaps, verbs, index)
            indicative.add(verb)
        elif index in verbs and words[index - 1] in ("et", "ou", "qui") and "tu" in edits.values():
            indicative.add(index)
        elif word == "vos":
            edits[index] = "tes"
        elif word in ("vôtre", "vôtres"):
            edits[index] = ("tienne" if words[index - 1] == "la" else "tien") + word[5:]
        elif word == "votre":
            before, after = "".join(parts[: 2 * index + 1]), "".join(parts[2 * index + 2 :])
            candidates = [before + possessive + after for possessive in ("mon", "ma")]
            is_feminine = not re.match(f"(?i) {_VOWEL}", after) and select_best(candidates)
            edits[index] = "ta" if is_feminine else "ton"
    for index in verbs:
        subject = max((position for position in range(index) if edits.get(position) == "tu"), default=0)
        is_subjunctive = bool(_SUBJUNCTIVE_TRIGGER.search("".join(parts[: 2 * subject + 1])))
        word = words[index]
        edits[index] = (
            _conjugate(word, is_subjunctive) if index in indicative else _conjugate_imperative(word)
        )
    for index, word in edits.items():
        parts[2 * index + 1] = word[0].upper() + word[1:] if parts[2 * index + 1][0].isupper() else word
    elided = re.sub(rf"(?i)\b(t|merci d)e (?={_VOWEL})", r"\1'", "".join(parts))
    return re.sub(r"\b([NnMmLl])['’](?=vas?\b)", r"\1e ", elided)


def _is_verb(words: list[str], index: int) -> bool:
    word, previous = words[index], words[index - 1]
    is_rendez_vous = words[index : index + 2] == ["rendez", "vous"]
    is_noun = is_rendez_vous and index and previous not in ("vous", "et", "ou")
    is_participle = word.endswith("tes") and word != "êtes" and index and previous not in CLITICS
    return bool(_VERB.fullmatch(words[index])) and not is_noun and not is_participle


def _rewrite_pronoun(words: list[str], gaps: list[str], verbs: set[int], index: int) -> tuple[str, int]:
    """Return the replacement of the "vous" at `index`, and the index of the verb it is subject of, or -1."""
    if gaps[index] == "-":
        is_mid_clause = not re.search(r"^$|[.,:;!]", gaps[index - 1]) and words[index - 2] not in ("et", "ou")
        is_question = "?" in "".join(gaps[index:]) or is_mid_clause
        return ("tu", index - 1) if is_question else ("toi", -1)
    head = next((offset for offset in range(index + 1, len(words)) if words[offset] not in CLITICS), None)
    if head is None or gaps[index + 1] != " ":
        return "toi", -1
    previous_word = words[index - 1] if index and gaps[index] == " " else ""
    if head in verbs:
        is_inverted = gaps[head + 1] == "-" and words[head + 1 : head + 2] == ["vous"]
        return ("te", -1) if is_inverted or previous_word in ("ne", "vous") else ("tu", head)
    word = words[head]
    is_infinitive = word.endswith(("er", "ir", "re", "ant")) and lemma(word, "fr").endswith(("r", "re"))
    is_coordinated = previous_word == "et" and head == index + 1 and word.endswith(("e", "ai"))
    is_stressed = BEFORE_TOI.fullmatch(previous_word) and not (is_infinitive or is_coordinated)
    return "toi" if is_stressed or words[index + 1] in ("aussi", "et", "qui", "ou", "non") else "te", -1


def _conjugate(verb: str, is_subjunctive: bool = False) -> str:
    if verb in IRREGULAR:
        return IRREGULAR[verb]
    if verb.endswith("tes"):
        return verb[:-3] + "s"
    infinitive, stem = lemma(verb, "fr"), verb[:-2]
    if infinitive in (stem + "er", verb):
        return _conjugate_er_verb(stem)
    if verb.endswith("iez"):
        stem = stem[:-1]
        if is_subjunctive and not stem.endswith("r"):
            return re.sub("(?<=[tv])ènes$", "iennes", _conjugate_er_verb(stem).replace("prènes", "prennes"))
        return re.sub("g$", "ge", re.sub("c$", "ç", stem)) + "ais"
    if (verb.endswith("rez") and not infinitive.startswith(stem + "i")) or verb.endswith("irez"):
        return stem + "as"
    for suffix, ending in (pair.split(":") for pair in ENDINGS.split()):
        if infinitive.endswith(suffix):
            return infinitive.removesuffix(suffix) + ending
    return _conjugate_er_verb(stem)


def _conjugate_er_verb(stem: str) -> str:
    """The stem may change, as in "achètes", "appelles" and "envoies"."""
    variants = re.sub("[eé](?=[^aeiouéè]{1,2}$)", "è", stem), stem + stem[-1], re.sub("y$", "i", stem)
    attested = (form for form in variants if form != stem and lemma(form + "es", "fr") == stem + "er")
    # Before one consonant and a mute ending, no verb keeps a plain e.
    return next(attested, re.sub("[eé](?=[cdglmnprstvz]$)", "è", stem)) + "es"


def _conjugate_imperative(verb: str) -> str:
    return "merci de" if verb == "veuillez" else re.sub(r"(?<=e)s$|(?<=^va)s$", "", _conjugate(verb))
