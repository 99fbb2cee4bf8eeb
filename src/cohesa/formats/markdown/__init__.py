"""CommonMark with GitHub's and static site generators' extensions, as one document."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from cohesa.formats.document import OutputFile, ParsedFile, Segment, Settings, Text, splice
from cohesa.formats.html import parse_html
from cohesa.formats.lines import detect_newline
from cohesa.formats.markdown.anchors import find_headings, repair_links
from cohesa.formats.markdown.blocks import INLINE_KINDS, Block, Edit, find_blocks
from cohesa.formats.markdown.front_matter import parse_front_matter
from cohesa.formats.markdown.inline import find_runs
from cohesa.formats.markdown.labels import replace_labels
from cohesa.formats.markdown.parser import Environment, parse_blocks
from cohesa.formats.markdown.serializer import write_block
from cohesa.text.files import decode_text_with_bom

_BROKEN_HTML_WARNING = "this HTML would break if translated, so it stays. Put it in a <div>."


class ParsedBlock(NamedTuple):
    block: Block
    segments: list[Segment]
    write: Callable[[list[Text], list[str]], list[Edit]]  # (translations, warnings to append to)


def read_markdown(data: bytes, file_name: str, settings: Settings) -> ParsedFile:
    file = _MarkdownFile(decode_text_with_bom(data, file_name), file_name, settings)
    return ParsedFile([file.segments], file.write)


class _MarkdownFile:
    def __init__(self, text: str, file_name: str, settings: Settings) -> None:
        self.text, self.file_name, self.settings = text, file_name, settings
        self.newline = detect_newline(text)
        self.environment: Environment = {"references": {}}
        self.blocks = list(find_blocks(text, file_name, self.environment))
        self.parsed_blocks = [self._read_block(block) for block in self.blocks]
        self.labels = {
            label: block.lines[0].line_number for block in self.blocks for label in self._list_labels(block)
        }
        self.segments = [segment for parsed in self.parsed_blocks for segment in parsed.segments]
        self.segments += [Segment(Text(label), f"line {line}") for label, line in self.labels.items()]

    def write(self, translations: Sequence[Text]) -> OutputFile:
        remaining = iter(translations)
        warnings: list[str] = []
        edits: list[Edit] = []
        for block, segments, write_edits in self.parsed_blocks:
            targets = list(islice(remaining, len(segments)))
            if targets != [segment.source for segment in segments] or block.kind in ("yaml", "toml"):
                edits += self._to_file_edits(block, write_edits(targets, warnings))
        text = splice(self.text, edits)
        # Labels and anchors are inside the rewritten blocks, so parse the result again.
        blocks = list(find_blocks(text, self.file_name, {}))
        old_headings = find_headings(self.text, self.blocks, self.environment)
        edits = repair_links(text, blocks, old_headings, self.environment, warnings)
        labels = {label: translation.text for label, translation in zip(self.labels, remaining, strict=True)}
        for block in blocks if labels else ():
            edits += self._replace_labels(block, lambda label: labels.get(label, label))
        return OutputFile(splice(text, sorted(edits)).encode(), warnings)

    def _read_block(self, block: Block) -> ParsedBlock:
        if block.kind in ("yaml", "toml"):
            return _read_front_matter(block)
        if block.kind == "html":
            return _read_html(block, self.file_name, self.settings)
        return _read_text(block, self.file_name, self.environment, self.settings.source)

    def _list_labels(self, block: Block) -> list[str]:
        labels: dict[str, str] = {}
        self._replace_labels(block, lambda label: labels.setdefault(label, label))
        return list(labels)

    def _replace_labels(self, block: Block, translate: Callable[[str], str]) -> list[Edit]:
        if block.kind not in INLINE_KINDS:
            return []
        return self._to_file_edits(block, replace_labels(block, self.environment, self.settings, translate))

    def _to_file_edits(self, block: Block, edits: Iterable[Edit]) -> list[Edit]:
        """Convert `edits` from offsets in `block.content` to offsets in the file."""
        old, new = ("|", "\\|") if block.kind == "cell" else ("\n", self.newline + block.indent)
        return [block.create_file_edit(start, end, text.replace(old, new)) for start, end, text in edits]


def _read_front_matter(block: Block) -> ParsedBlock:
    (segments,), write_fields = parse_front_matter(block.content + "\n", is_toml=block.kind == "toml")

    def write(translations: list[Text], warnings: list[str]) -> list[Edit]:
        output = write_fields(translations)
        warnings += output.notes
        content = output.data.decode().removesuffix("\n")
        return [(0, len(block.content), content)] * (content != block.content)

    return ParsedBlock(block, segments, write)


def _read_text(block: Block, file_name: str, environment: Environment, language: str) -> ParsedBlock:
    runs = find_runs(block, file_name, environment, language)

    def write(translations: list[Text], warnings: list[str]) -> list[Edit]:
        changed = [(run, text) for run, text in zip(runs, translations, strict=True) if text != run.source]
        texts = write_block(block, changed, environment)
        return [(run.start, run.end, text) for (run, _), text in zip(changed, texts)]

    segments = [Segment(run.source, f"line {block.get_line_number(run.start)}") for run in runs]
    return ParsedBlock(block, segments, write)


def _read_html(block: Block, file_name: str, settings: Settings) -> ParsedBlock:
    first_line = block.lines[0].line_number
    page = parse_html(block.content, f"{file_name} (the HTML at line {first_line})", settings)

    def shift_location(location: str) -> str:
        return re.sub(r"^line (\d+)", lambda line: f"line {int(line[1]) + first_line - 1}", location)

    def write(translations: list[Text], warnings: list[str]) -> list[Edit]:
        output = page.write(translations)
        warnings += map(shift_location, output.notes)
        html = output.data.decode()
        # A block that starts with an inline tag needs that tag on a line of its own.
        for candidate in (html, html.replace(">", ">\n", 1)):
            tokens = parse_blocks(candidate, {})
            if [(token.type, token.content) for token in tokens] == [("html_block", candidate)]:
                return [(0, len(block.content), candidate)]
        warnings.append(f"line {first_line}: {_BROKEN_HTML_WARNING}")
        return []

    segments = [Segment(segment.source, shift_location(segment.location)) for segment in page.documents[0]]
    return ParsedBlock(block, segments, write)
