"""Gettext catalogs and templates, as one document. Only untranslated entries and the header change."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from cohesa.errors import CohesaError
from cohesa.formats.document import OutputFile, ParsedFile, Segment, Settings, Text, splice
from cohesa.formats.icu import IcuSyntaxError, find_choice
from cohesa.formats.lines import detect_newline
from cohesa.formats.po.catalog import Entry, decode_catalog, format_field, get_bom_length, parse_entries
from cohesa.formats.po.directives import Directives
from cohesa.formats.po.header import PluralForms, get_field, is_same_language, select_plurals, set_field
from cohesa.formats.po.icu_message import IcuMessage
from cohesa.formats.po.message import Message, detect_accelerator_chars

_CREDITS = ("translator-credits", "translator_credits")  # placeholders for translators' names

Messages = list[Message | IcuMessage]


def read_po(data: bytes, file_name: str, settings: Settings) -> ParsedFile:
    text, charset = decode_catalog(data, file_name)
    newline = detect_newline(text)
    entries = list(parse_entries(text, file_name, charset, newline))
    header = next((entry for entry in entries if not entry.source and entry.context is None), None)
    entries = [entry for entry in entries if entry.source and entry.source not in _CREDITS]
    fields = _build_header_fields(header.targets[0] if header else "", entries, file_name, settings.target)
    plurals = select_plurals(fields["Plural-Forms"], settings.target)
    accelerator_chars = detect_accelerator_chars(entry.source for entry in entries)

    def parse_messages(entry: Entry, second_text: str | None) -> Messages:
        try:
            return [
                IcuMessage(text, settings.target, entry.flags, accelerator_chars)
                if find_choice(text)
                else Message(text, Directives(entry.flags), accelerator_chars)
                for text in (entry.source, second_text)
                if text is not None
            ]
        except RecursionError as error:
            raise CohesaError(f"{file_name}, line {entry.line_number}: {error}. Flatten them.") from None

    segments: list[Segment] = []
    untranslated: list[tuple[Entry, Messages, int]] = []
    skip_warnings: list[str] = []
    for entry in entries:
        location = f"line {entry.line_number}"
        if not any(entry.targets):
            try:
                messages = parse_messages(entry, entry.plural)
            except IcuSyntaxError as error:
                skip_warnings.append(f"{location}: {error}")
                continue
            untranslated.append((entry, messages, len(segments)))
            segments += [Segment(part.source, location) for message in messages for part in message.parts]
        elif "fuzzy" not in entry.flags and not find_choice(entry.source + entry.targets[0]):
            source, target = map(_get_plain_text, parse_messages(entry, entry.targets[0]))
            segments += [Segment(Text(source), location, target)] if source and target else []

    def write(translations: Sequence[Text]) -> OutputFile:
        warnings = list(skip_warnings)
        edits = [_edit_header(text, header, fields)]
        for entry, messages, start in untranslated:
            targets = translations[start : start + sum(len(message.parts) for message in messages)]
            lines = _format_targets(entry, messages, iter(targets), plurals, warnings)
            edits.append((entry.start, entry.end, newline.join(lines)))
            if "fuzzy" not in entry.flags:
                edits.append((entry.fuzzy_insertion[0], *entry.fuzzy_insertion))
        edits.sort(key=lambda edit: edit[0])
        return OutputFile(splice(text, edits).encode(), list(dict.fromkeys(warnings)))

    return ParsedFile([segments], write)


def _get_plain_text(message: Message | IcuMessage) -> str:
    return " ".join(part.source.text for part in message.parts)


def _build_header_fields(header: str, entries: list[Entry], file_name: str, target: str) -> dict[str, str]:
    language, rule = get_field(header, "Language"), get_field(header, "Plural-Forms")
    has_translations = any(any(entry.targets) for entry in entries)
    is_target = is_same_language(language, target)
    if has_translations and not is_target and re.match(r"[a-z]{2,3}(?![a-z])", language):
        raise CohesaError(
            f"{file_name} already has translations into {language}, not {target}. Translate its .pot file."
        )
    content_type = get_field(header, "Content-Type")
    is_utf8 = content_type.lower().endswith("=utf-8")
    return {
        "Language": language if is_target else target.replace("-", "_"),
        "Content-Type": content_type if is_utf8 else "text/plain; charset=UTF-8",
        "Plural-Forms": select_plurals(rule if is_target or has_translations else "", target).rule,
    }


def _edit_header(text: str, header: Entry | None, fields: dict[str, str]) -> tuple[int, int, str]:
    newline = detect_newline(text)
    strings = text[header.start : header.end] if header else 'msgstr ""'
    for key, value in fields.items():
        if not header or get_field(header.targets[0], key) != value:
            strings = set_field(strings, key, value, newline)
    if header:
        return header.start, header.end, strings
    return get_bom_length(text), get_bom_length(text), f'msgid ""{newline}{strings}{newline * 2}'


def _format_targets(
    entry: Entry, messages: Messages, translations: Iterator[Text], plurals: PluralForms, warnings: list[str]
) -> list[str]:
    def warn(warning: str) -> None:
        warnings.append(f"line {entry.line_number}: {warning}")

    should_wrap = "no-wrap" not in entry.flags
    singular, *plural = (item.write(list(islice(translations, len(item.parts))), warn) for item in messages)
    if not plural:
        return format_field("msgstr", singular, should_wrap)
    directives = [sorted(match[0] for match in item.directives.find_all(item.original)) for item in messages]
    lines = []
    for form, counts in enumerate(plurals.counts):
        # "One file" is wrong for a plural form that also covers 0 or 21.
        use_singular = counts == [1] or (1 in counts and 2 not in counts and directives[0] == directives[1])
        lines += format_field(f"msgstr[{form}]", singular if use_singular else plural[0], should_wrap)
    return lines
