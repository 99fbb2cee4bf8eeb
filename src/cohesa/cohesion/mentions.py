"""Detects the pronouns and noun phrases of an English sentence, and their features, without a parser."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cohesa.cohesion.first_names import load_first_names
from cohesa.cohesion.tags import tag_words
from cohesa.cohesion.words import Token, get_token_texts, lemma


def _invert_groups(**groups: str) -> dict[str, str]:
    return {word: name for name, words in groups.items() for word in words.split()}


PRONOUNS = _invert_groups(
    he="he him his himself",
    she="she her hers herself",
    it="it its itself",
    they="they them their theirs themselves",
    i="i me my mine myself",
    we="we us our ours ourselves",
    you="you your yours yourself yourselves",
)
THIRD_PERSON = ("he", "she", "it", "they")
_CATEGORIES = _invert_groups(
    male="man boy father dad daddy son brother husband uncle nephew grandfather grandpa grandson king prince "
    "lord sir mr gentleman guy boyfriend monk priest pope emperor duke waiter chairman spokesman policeman "
    "businessman fisherman papa lad fellow",
    female="woman girl mother mom mum mommy daughter sister wife aunt niece grandmother grandma "
    "granddaughter queen princess lady madam mrs ms miss girlfriend nun empress duchess waitress "
    "actress chairwoman spokeswoman widow mama bride witch",
    person="person people child kid baby friend parent student teacher doctor dr nurse patient professor "
    "president minister senator governor mayor judge justice lawyer officer official leader member manager "
    "director author writer reader artist scientist researcher engineer worker farmer driver player coach "
    "soldier neighbour neighbor colleague partner customer client user owner boss chief captain secretary "
    "candidate citizen resident victim witness expert employee adult cousin stranger guest visitor human "
    "actor singer designer editor reporter voter prisoner spokesperson someone somebody everyone everybody "
    "anyone anybody folk chef cook pilot agent assistant individual participant fan",
    group="government company team group family police party committee council court army band staff crew "
    "organization organisation agency community board bank firm department ministry couple audience crowd "
    "public union club administration military",
    time="time year month week day hour minute second moment night morning evening afternoon today yesterday "
    "tomorrow century decade monday tuesday wednesday thursday friday saturday sunday january february march "
    "april may june july august september october november december",
    vague="lot kind sort way bit course fact example number percent part something anything "
    "nothing everything",
)
_FEMALE_NAMES, _MALE_NAMES = load_first_names()
_MODIFIER_TAGS = {"DT", "PDT", "PRP$", "JJ", "JJR", "JJS", "CD", "POS", "-"}
_POSSESSIVE = {"his", "its", "their", "my", "our", "your"}
_CONJUNCTIONS = {"that", "if", "because", "while", "although", "though", "whether", "so", "since", "unless"}
_SUBJECTS = {"i", "we", "he", "she", "they"}
_PLURAL = {"people", "police", "men", "women", "children"}


@dataclass(slots=True, eq=False)
class Mention:
    sentence: int
    words: range  # token indices: a pronoun, a head noun, or a name's last two words (to skip titles)
    head: str  # lowercase
    form: str  # pronoun, name or noun
    category: str  # a value of PRONOUNS or _CATEGORIES, "thing" or "name"
    plural: bool
    role: str
    determiner: str
    rank: int  # index among the mentions of its sentence
    quoted: bool
    following: tuple[str, ...]  # the next five words, with nouns and adjectives replaced by their tags


def find_mentions(sentence_index: int, tokens: Sequence[Token]) -> Iterator[Mention]:
    cased = get_token_texts(tokens)
    words = [word.lower() for word in cased] + [""] * 5
    tags = tag_words(cased) + ["."] * 5
    rank, quoted = 0, False
    for last, word in enumerate(cased):
        pos = tags[last]
        quoted ^= pos == '"'
        if words[last] in PRONOUNS and word != "US" and not (word == "mine" and tags[last - 1] == "DT"):
            first = start = last
            form, category, determiner = "pronoun", PRONOUNS[words[last]], ""
            plural = category == "they"
        elif pos.startswith("NN") and _ends_phrase(tags, last):
            first = last
            form = "name" if pos.startswith("NNP") else "noun"
            while form == "name" and tags[first - 1].startswith("NNP"):
                first -= 1
            start = first
            while tags[start - 1] in _MODIFIER_TAGS or tags[start - 1].startswith("NN"):
                start -= 1
                if tags[start] in ("DT", "PRP$"):
                    break
            determiner = words[start] if tags[start] == "DT" else "owner" if tags[start] == "PRP$" else ""
            plural = pos.endswith("S") or words[last] in _PLURAL
            category = _get_category(cased[first : last + 1], form, words[first - 2 : first], determiner)
        else:
            continue
        span, role = range(max(first, last - 1), last + 1), _get_role(words, tags, start, last)
        following = tuple(
            tags[index][:3] if tags[index][:2] in ("NN", "JJ") else words[index]
            for index in range(last + 1, last + 6)
        )
        attributes = form, category, plural, role, determiner, rank, quoted, following
        yield Mention(sentence_index, span, words[last], *attributes)
        rank += 1


def _ends_phrase(tags: Sequence[str], index: int) -> bool:
    return not tags[index + 1].startswith("NN") and tags[index + 1] != "-"


def _get_category(name: Sequence[str], form: str, preceding: Sequence[str], determiner: str) -> str:
    head_category = _CATEGORIES.get(lemma(name[-1]))
    if form == "noun":
        return head_category or ("person" if lemma(name[-1]).endswith(("ist", "ian")) else "thing")
    abbreviation = preceding[:1] if "." in preceding[1:] else ()
    titles = [_CATEGORIES.get(word.lower()) for word in (*abbreviation, *name)]
    for category in "male", "female":
        if category in titles:
            return category
    if head_category in ("group", "time") or (determiner and not any(titles)):
        return head_category or "thing"
    for word in name[:3]:
        if word in _FEMALE_NAMES or word in _MALE_NAMES:
            return "male" if word not in _FEMALE_NAMES else "female" if word not in _MALE_NAMES else "person"
    return "person" if "person" in titles else "name"


def _get_role(words: Sequence[str], tags: Sequence[str], start: int, last: int) -> str:
    next_tag = tags[last + 2] if tags[last + 1] == "RB" else tags[last + 1]
    if words[last] in _POSSESSIVE or next_tag == "POS" or (words[last] == "her" and next_tag[:2] in "NN JJ"):
        return "owner"
    if words[last] in _SUBJECTS:
        return "subject"
    if tags[start - 1] in ("IN", "TO") and words[start - 1] not in _CONJUNCTIONS:
        return "of" if words[start - 1] == "of" else "oblique"
    if next_tag in ("VB", "VBD", "VBP", "VBZ", "VBN", "MD"):
        return "subject"
    if tags[start - 1].startswith("VB"):
        return "complement" if lemma(words[start - 1]) == "be" or words[start - 1] == "'s" else "object"
    return "subject" if start == 0 else "other"
