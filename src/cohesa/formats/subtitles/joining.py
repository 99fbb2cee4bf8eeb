"""Joins the fragments of consecutive cues into sentences."""

from collections.abc import Iterator, Sequence

import regex

from cohesa.formats.subtitles.fragments import SOUND, Fragment

MAX_CUES, MAX_CHARACTERS = 8, 400  # per sentence
MIN_PERIOD_RATIO = 0.2  # Below this ratio of fragments, a missing period does not imply a continuation.
_ENDING = r"""(?r){}[\s"'“”‘’«»)\]」』]*"""
_TERMINATOR = regex.compile(_ENDING.format(r"(?:[\p{Sentence_Terminal}…]|--|—)"))
_PERIOD = regex.compile(_ENDING.format("[.。।۔։።]"))
_CLAUSE = regex.compile(_ENDING.format("[,;:–，、；：،]"))
_TITLE = regex.compile(r"(?ri)\b(?:mrs?|ms|dr|prof|mme|mlle|hr|sra?)\.")
_TRAILING_ELLIPSIS = regex.compile(r"(?r)(?<=[^\s.…])\s?(?:\.\.\.|…)")
_LEADING_ELLIPSIS = regex.compile(r"(?:\.\.\.|…)\s?(?=[^\s.…])")
_LOWER_CASE = regex.compile(r"\W*+\p{Ll}")
_UPPER_CASE = regex.compile(r"\W*+\p{Lu}")
_NAME = regex.compile(r"\p{Lu}\w*:\s")
_SOUND = regex.compile(SOUND)

Sentence = list[Fragment]


def join_fragments(cues: Sequence[Sequence[Fragment]]) -> list[Sentence]:
    """`cues` holds the fragments of each cue. Return sentences ordered by their first fragment."""
    fragments = [fragment for cue in cues for fragment in cue if fragment.body]
    order = {fragment: index for index, fragment in enumerate(fragments)}
    period_count = sum(bool(_PERIOD.match(fragment.text)) for fragment in order)
    is_punctuated = period_count >= MIN_PERIOD_RATIO * len(order)
    dialogue_starts = {cue[0] for cue in cues if any(fragment.has_dash for fragment in cue[1:])}
    chains: list[Sentence] = []
    last_chains: dict[tuple[str, ...], Sentence] = {}
    for fragment in order:
        chain = last_chains.get(fragment.cue.track)
        continues = chain and _is_continuation(chain[-1].text, fragment.text, is_punctuated)
        if chain and continues and _is_same_turn(chain, fragment, fragment in dialogue_starts):
            chain.append(fragment)
        else:
            chains.append([fragment])
            last_chains[fragment.cue.track] = chains[-1]
    sentences = [sentence for chain in chains for sentence in _split_chain(chain)]
    for sentence in sentences:
        _detach_ellipses(sentence)
    return sorted(sentences, key=lambda sentence: order[sentence[0]])


def _is_same_turn(chain: Sentence, fragment: Fragment, is_dialogue: bool) -> bool:
    """Return True if `fragment` is in the next cue and has the same speaker as `chain`."""
    last = chain[-1]
    is_same_speaker = fragment.speaker in ("", chain[0].speaker)
    if fragment.cue is last.cue or fragment.is_sung or last.is_sung or not is_same_speaker:
        return False
    # In a cue with two speakers, the one who continues also has a dash.
    if fragment.has_dash and not (_LOWER_CASE.match(fragment.text) and is_dialogue):
        return False
    return last.cue.is_followed_by(fragment.cue)


def _is_continuation(text: str, next_text: str, is_punctuated: bool) -> bool:
    if _SOUND.fullmatch(text) or _SOUND.fullmatch(next_text) or _NAME.match(next_text):
        return False
    if _TRAILING_ELLIPSIS.match(text):
        return bool(_LEADING_ELLIPSIS.match(next_text) or _LOWER_CASE.match(next_text))
    if _TERMINATOR.match(text):
        return bool(_TITLE.match(text))
    if _CLAUSE.match(text) or _LOWER_CASE.match(next_text):
        return True
    is_uppercase = text.isupper() and not next_text.isupper() and len(text) > 1
    is_heading = is_uppercase or (text.istitle() and " " in text)
    return is_punctuated and not is_heading and any(map(str.isalpha, text))


def _split_chain(chain: Sentence) -> Iterator[Sentence]:
    """Split `chain` if it is verse, unpunctuated speech, or exceeds the sentence limits."""
    if len(chain) == 1:
        yield chain
        return
    texts = [fragment.text for fragment in chain]
    is_terminated = _TERMINATOR.match(texts[-1])
    is_capitalized = [bool(_UPPER_CASE.match(text)) for text in texts]
    is_long_mixed_case = len(chain) > 2 and not all(map(str.isupper, texts))
    is_verse = all(is_capitalized) and (not is_terminated or is_long_mixed_case)
    if is_verse or not (is_terminated or is_capitalized[0]):
        yield from ([fragment] for fragment in chain)
    elif _is_within_limits(chain):
        yield chain
    else:
        start = 0
        for end, text in enumerate(texts, 1):
            if end == len(texts) or _CLAUSE.match(text):
                clause, start = chain[start:end], end
                yield from [clause] if _is_within_limits(clause) else ([fragment] for fragment in clause)


def _is_within_limits(chain: Sentence) -> bool:
    return len(chain) <= MAX_CUES and sum(len(fragment.body) for fragment in chain) <= MAX_CHARACTERS


def _detach_ellipses(sentence: Sentence) -> None:
    """Move continuation ellipses from each fragment's body to its prefix or suffix."""
    for fragment in sentence[:-1]:
        if (match := _TRAILING_ELLIPSIS.match(fragment.text)) and fragment.body[match.start()].markup is None:
            fragment.suffix[:0] = fragment.body[match.start() :]
            del fragment.body[match.start() :]
    for fragment in sentence[1:]:
        if (match := _LEADING_ELLIPSIS.match(fragment.text)) and fragment.body[0].markup is None:
            fragment.prefix += fragment.body[: match.end()]
            del fragment.body[: match.end()]
