"""Retranslates direct speech that the model has copied, as if it were a title."""

import re

from cohesa.backends.protocol import Context, DecodeTask
from cohesa.cohesion.tags import tag_words
from cohesa.pipeline.scheduler import Translate
from cohesa.text.sentences import SPEECH_VERB

_TAGGED_SPEECH = re.compile(rf'"(?P<words>[^"]*\w)(?P<end>[,?!])" (?:\S+ ){{0,4}}?{SPEECH_VERB}\b')


def translate_tagged_speech(translate: Translate, sentence: str, context: Context) -> DecodeTask[str]:
    """In `"Run!" Tom shouted.`, translate the quotation separately if it comes back unchanged."""
    translation = yield from translate(sentence, context)
    speech = _TAGGED_SPEECH.match(sentence)
    if not speech or not re.match(rf"\W+{re.escape(speech['words'])}\s?[^\w\s]", translation):
        return translation
    words = speech["words"].split()
    if not any(word.islower() for word in words) and tag_words([words[0].lower()]) != [
        "VB"
    ]:  # probably a name
        return translation
    separate = yield from translate(speech["words"] + speech["end"].replace(",", "."), context)
    return translation.replace(speech["words"], separate.rstrip(".?! "), 1)
