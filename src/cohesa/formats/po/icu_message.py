"""An ICU message with choices, as one `Message` for each fragment of text between its keywords."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice

from babel import Locale, UnknownLocaleError

from cohesa.formats.document import Text
from cohesa.formats.icu import hoist_choices, parse_message, render_fragments
from cohesa.formats.po.directives import Directives
from cohesa.formats.po.message import Message

_ORDINAL = re.compile(r"#(?:st|nd|rd|th)")


class _OrdinalMessage(Message):
    """The model copies a bare "1st", so it is translated before a noun, which is then dropped."""

    def __init__(self, message: str, directives: Directives, accelerator_chars: str) -> None:
        super().__init__(f"{message} day", directives, accelerator_chars)

    def write(self, translations: Sequence[Text], warn: Callable[[str], None]) -> str:
        suffix = re.search(r"#(\w*\.?)", translations[0].text)
        return f"#{suffix[1] if suffix else ''}"


class IcuMessage:
    """Has the interface of `Message`. Raises IcuSyntaxError if `original` is malformed."""

    def __init__(
        self, original: str, target: str, flags: frozenset[str] = frozenset(), accelerator_chars: str = ""
    ) -> None:
        self.original, self.directives = original, Directives(flags | {"icu"})
        plural_directives = Directives(flags | {"icu", "icu-plural"})
        self._fragments: list[str | Message] = []
        nodes = hoist_choices(parse_message(original))
        for text, is_syntax, is_plural in render_fragments(nodes, _get_singular_counts(target)):
            directives = plural_directives if is_plural else self.directives
            message_type = _OrdinalMessage if is_plural and _ORDINAL.fullmatch(text) else Message
            self._fragments.append(text if is_syntax else message_type(text, directives, accelerator_chars))
        self.parts = [part for item in self._fragments if isinstance(item, Message) for part in item.parts]

    def write(self, translations: Sequence[Text], warn: Callable[[str], None]) -> str:
        if list(translations) == [part.source for part in self.parts]:
            return self.original
        remaining = iter(translations)
        return "".join(
            item if isinstance(item, str) else item.write(list(islice(remaining, len(item.parts))), warn)
            for item in self._fragments
        )


@cache
def _get_singular_counts(language: str) -> frozenset[int]:
    try:
        get_category = Locale.parse(language.replace("-", "_")).plural_form
    except (UnknownLocaleError, ValueError):
        return frozenset({1})
    return frozenset(count for count in range(200) if get_category(count) == "one")
