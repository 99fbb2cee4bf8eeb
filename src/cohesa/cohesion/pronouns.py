"""Built-in coreference: a linear mention ranker that selects an English pronoun's antecedent, or abstains."""

import json
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cohesa.cohesion.mentions import PRONOUNS, THIRD_PERSON, Mention, find_mentions
from cohesa.cohesion.words import Position, Token

WEIGHTS_PATH = Path(__file__).with_name("pronouns.json")
ANTECEDENT_WINDOW = 3  # preceding sentences that are searched for an antecedent
MAX_CANDIDATES = 20
THRESHOLD = 0.5
_HUMAN = {"male", "female", "person"}
_GROUPS = set(PRONOUNS.values())
_INCOMPATIBLE = {
    "he": _GROUPS - {"he"} | {"female", "time", "vague", "group"},
    "she": _GROUPS - {"she"} | {"male", "time", "vague", "group"},
    "it": _GROUPS - {"it"} | _HUMAN,
    "they": _GROUPS - {"they"},
}
_BE = {"is", "was", "'s"}
_RAISING = ("seem", "appear", "turn", "take", "took", "rain")


class RankingInstance(NamedTuple):
    """A pronoun and the features of each candidate. The last feature list is for "no antecedent"."""

    pronoun: Mention
    candidates: list[Mention]
    features: list[list[str]]


class PronounResolver:
    def __init__(self, weights: Mapping[str, float] | None = None, threshold: float = THRESHOLD) -> None:
        self._weights = defaultdict(
            float, json.loads(WEIGHTS_PATH.read_bytes()) if weights is None else weights
        )
        self._threshold = threshold

    def find_links(
        self, sentences: Sequence[Sequence[Token]], context_size: int
    ) -> Iterator[tuple[Position, Position]]:
        """Yield each pronoun with the tokens of its probable antecedents in the preceding sentences."""
        for pronoun, probs in self.resolve(sentences, context_size):
            for mention, prob in probs.items():
                if prob >= self._threshold and 0 < pronoun.sentence - mention.sentence <= context_size:
                    for position in mention.words:
                        yield (pronoun.sentence, pronoun.words[0]), (mention.sentence, position)

    def resolve(
        self, sentences: Sequence[Sequence[Token]], context_size: int = ANTECEDENT_WINDOW
    ) -> Iterator[tuple[Mention, dict[Mention, float]]]:
        """Yield each pronoun with the probability that it corefers with each earlier mention."""
        resolved: dict[Mention, dict[Mention, float]] = {}
        for pronoun, candidates, features in build_instances(sentences):
            scores = [math.exp(sum(map(self._weights.__getitem__, names))) for names in features]
            total = sum(scores)
            probs: dict[Mention, float] = defaultdict(float)
            for candidate, score in zip(candidates, scores):
                if (prob := score / total) < 0.01:
                    continue
                # Propagate the probability to the candidate's own antecedents.
                coreferent = {other: 1.0 for other in candidates if _is_exact_match(candidate, other)}
                for other, weight in (resolved.get(candidate, {}) | coreferent).items():
                    if pronoun.sentence - other.sentence <= max(context_size, ANTECEDENT_WINDOW):
                        probs[other] += prob * weight
            resolved[pronoun] = probs
            if len(resolved) > 10 * MAX_CANDIDATES:
                del resolved[next(iter(resolved))]
            yield pronoun, probs


def build_instances(sentences: Sequence[Sequence[Token]]) -> Iterator[RankingInstance]:
    window: deque[Mention] = deque(maxlen=4 * MAX_CANDIDATES)
    genders: dict[str, str] = {}  # by surname: `Amy Lee` determines the gender of a later `Lee`
    is_question = [any(token.text == "?" for token in tokens[-2:]) for tokens in sentences]
    for index, tokens in enumerate(sentences):
        while window and window[0].sentence < index - ANTECEDENT_WINDOW:
            window.popleft()
        for mention in find_mentions(index, tokens):
            if mention.form == "name" and mention.category in _HUMAN and len(mention.words) > 1:
                genders[mention.head] = mention.category
            elif mention.form == "name":
                mention.category = genders.get(mention.head, mention.category)
            elif mention.form == "pronoun":
                candidates = _filter_agreeing(mention, reversed(window))[:MAX_CANDIDATES]
                heads = [other.head for other in candidates]
                features = [
                    _get_features(mention, other, order, heads, any(is_question[other.sentence : index]))
                    for order, other in enumerate(candidates)
                ]
                yield RankingInstance(mention, candidates, [*features, _get_null_features(mention)])
            window.append(mention)


def _is_exact_match(mention: Mention, other: Mention) -> bool:
    if mention.form != "pronoun":
        return other is mention or (
            other.head == mention.head and (mention.form == "name" or mention.determiner == "the")
        )
    if mention.category in ("it", "they"):
        return other is mention
    in_scope = other.sentence == mention.sentence or mention.category not in THIRD_PERSON
    return in_scope and (other.category, other.quoted) == (mention.category, mention.quoted)


def _filter_agreeing(pronoun: Mention, mentions: Iterable[Mention]) -> list[Mention]:
    category = pronoun.category
    if category not in THIRD_PERSON:
        return [other for other in mentions if other.category == category]
    plural, incompatible = category == "they", _INCOMPATIBLE[category]
    return [
        other
        for other in mentions
        if other.category not in incompatible
        and (other.plural == plural or (plural and other.category == "group"))
    ]


def _get_features(pronoun: Mention, other: Mention, order: int, heads: list[str], reply: bool) -> list[str]:
    distance = pronoun.sentence - other.sentence
    if pronoun.category not in THIRD_PERSON:
        # The speaker may change at a quotation mark or after a question.
        turn_feature = f"speaker quoted={pronoun.quoted != other.quoted} answers={reply}"
        return [turn_feature, f"speaker distance={distance}", f"speaker {pronoun.category}"]
    group = "person" if pronoun.category in ("he", "she") else pronoun.category
    category = "agrees" if other.form == "pronoun" or other.category in ("male", "female") else other.category
    scope = "same" if distance == 0 else "earlier"
    features = [
        f"distance={distance}",
        f"distance={distance} pronoun={other.form == 'pronoun'}",
        f"order={order.bit_length()}",
        f"{scope} owner={pronoun.role == 'owner'}",
        f"{scope} role={other.role}",
        f"role={other.role}",
        f"rank={min(other.rank, 3)}",
        f"{group} {other.form}",
        f"{group} {category}",
        f"{group} subject={other.role == 'subject'}",
        f"parallel={pronoun.role == other.role}",
    ]
    if other.form != "pronoun":
        determiner = other.determiner if other.determiner in ("", "the", "a", "this", "owner") else "other"
        features += [f"{group} rivals={min(len(heads) - 1, 4)}"]
        features += [f"{other.form} determiner={determiner}", f"repeats={min(heads.count(other.head), 3)}"]
    if distance == 0 and pronoun.rank - other.rank == 1:
        # Binding: the pronoun's form decides between `the dog bit it` and `the dog bit itself`.
        binding = pronoun.role if pronoun.role in ("owner", "subject") else "object"
        binding = "reflexive" if "sel" in pronoun.head else binding
        features.append(f"neighbours subject={other.role == 'subject'} {binding}")
    if pronoun.quoted != other.quoted:
        features.append("across quotation")
    return features


def _get_null_features(pronoun: Mention) -> list[str]:
    group = "person" if pronoun.category in ("he", "she") else pronoun.category
    features = [f"none {group}", f"none {pronoun.role}"]
    if pronoun.head == "it":
        # Pleonastic `it`, as in `it is hard to say`, `it seems that` and `makes it easy`.
        following = pronoun.following
        clause = any(word in ("to", "that", "if", "whether", "how", "when", "for") for word in following[1:])
        features += [f"none it clause={clause} adjective={'JJ' in following[:3]}"]
        features += [f"none it be={following[0] in _BE} article={following[1] in ('a', 'an', 'the')}"]
        if following[0].startswith(_RAISING):
            features.append("none it raising")
    return features
