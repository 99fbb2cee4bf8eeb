"""Times each interface on an input and on one ten times as large. A mock model exposes all other costs."""

import argparse
import html
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from functools import partial
from pathlib import Path

import data
from fastapi.testclient import TestClient
from peers import time_call

from cohesa import Translator, cli
from cohesa.backends.native.backend import NativeBackend
from cohesa.backends.protocol import Alignment, TranslationRequest
from cohesa.server.app import build_app
from cohesa.server.languages import TranslatorRegistry
from cohesa.server.service import Policy, Service

WORD_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
DOCUMENT_TYPE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"
TINY_RECIPE = """
tuning = "scratch"
system = "concat"
epochs = 1
steps = 100000
shape = { layers = 1, width = 64, heads = 4, feed_forward = 64, vocabulary = 500 }
"""


def render_lines(template: str, lines: list[str]) -> str:
    """Format `template` for each line, with the fields text, xml, po, number and time."""
    return "".join(
        template.format(
            text=text,
            xml=html.escape(text),
            po=json.dumps(text, ensure_ascii=False),
            number=number,
            time=f"{number // 720}:{number // 12 % 60:02}:{number % 12 * 5:02}",
        )
        for number, text in enumerate(lines, 1)
    )


def build_zip(files: dict[str, str]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def build_files(lines: list[str]) -> dict[str, str | bytes]:
    body = render_lines("<p><b>So</b> {xml}</p>", lines)
    page = f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>'
    return {
        "txt": " ".join(lines),
        "srt": render_lines("{number}\n0{time},000 --> 0{time},900\n{text}\n\n", lines),
        "vtt": "WEBVTT\n\n" + render_lines("0{time}.000 --> 0{time}.900\n{xml}\n\n", lines),
        "ass": "[Script Info]\n[Events]\nFormat: Start, End, Text\n"
        + render_lines("Dialogue: {time}.00,{time}.90,{text}\n", lines),
        "md": render_lines("**So** {text}\n\n", lines),
        "html": page,
        "po": render_lines('msgctxt "{number}"\nmsgid {po}\nmsgstr ""\n\n', lines),
        "xlf": '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        '<file source-language="en"><body>'
        + render_lines('<trans-unit id="{number}"><source>{xml}</source></trans-unit>', lines)
        + "</body></file></xliff>",
        "docx": build_zip(
            {
                "_rels/.rels": '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
                f'<Relationship Id="a" Type="{DOCUMENT_TYPE}" Target="word/document.xml"/></Relationships>',
                "word/document.xml": f'<w:document xmlns:w="{WORD_NAMESPACE}"><w:body>'
                + render_lines("<w:p><w:r><w:t>{xml}</w:t></w:r></w:p>", lines)
                + "</w:body></w:document>",
            }
        ),
        "epub": build_zip(
            {
                "mimetype": "application/epub+zip",
                "META-INF/container.xml": "<container "
                'xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
                '<rootfiles><rootfile full-path="a.opf"/></rootfiles></container>',
                "a.opf": '<package xmlns="http://www.idpf.org/2007/opf"><metadata/><manifest>'
                '<item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>'
                '<spine><itemref idref="a"/></spine></package>',
                "a.xhtml": page,
            }
        ),
    }


def copy_sentence(self, request: TranslationRequest):
    yield from ()
    return request.text.replace("e", "é")  # An unchanged sentence would be retried.


def run_command(*arguments: object) -> None:
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        assert cli.main(list(map(str, arguments))) == 0


def build_jobs(
    translator: Translator, client: TestClient, pairs: list, directory: Path
) -> dict[str, Callable]:
    lines, references = map(list, zip(*pairs))
    for name, text in {
        "en": "\n".join(lines),
        "de": "\n".join(references),
        "tiny.toml": TINY_RECIPE,
        "corpus.tsv": "".join(
            f"{index // 50}\t{source}\t{target}\n"
            for index, (source, target) in enumerate(zip(lines, references))
        ),
    }.items():
        (directory / name).write_text(text, "utf-8")
    contents = {
        name: content.encode() if isinstance(content, str) else content
        for name, content in build_files(lines).items()
    }
    recipe, corpus, output = directory / "tiny.toml", directory / "corpus.tsv", directory / "run"
    jobs = {
        name: partial(translator.translate_bytes, content, f"a.{name}") for name, content in contents.items()
    }
    return jobs | {
        "translate_documents": lambda: translator.translate_documents([lines]),
        "server": lambda: client.post(
            "/translate", json={"q": " ".join(lines), "source": "en", "target": "de"}
        ).raise_for_status(),
        "links": lambda: run_command("links", directory / "en"),
        "evaluate": lambda: run_command(
            "evaluate", "--reference", directory / "de", "--hypothesis", directory / "en"
        ),
        "train": lambda: run_command("train", recipe, "--to", "de", "--train", corpus, "--out", output),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=200, help="sentences of the smaller input")
    size = parser.parse_args().size
    NativeBackend._translate_request = copy_sentence
    NativeBackend.align_pairs = lambda _, pairs: [Alignment.diagonal(*pair) for pair in pairs]
    NativeBackend.score_pairs = lambda _, pairs: [0.0] * len(pairs)
    translator = Translator(model="small", progress=False)
    pairs, seconds = list(zip(*data.read_sentences("ted-resplit.en-de", "train", 10 * size))), []
    with closing(
        TestClient(build_app(Service(TranslatorRegistry([translator]), Policy())), "http://localhost")
    ) as client:
        for step in 11, 10, 1:  # The first round loads the libraries.
            with tempfile.TemporaryDirectory() as directory:
                os.environ["COHESA_CACHE"] = directory
                jobs = build_jobs(translator, client, pairs[::step], Path(directory))
                seconds.append({name: time_call(job)[0] for name, job in jobs.items()})
    for name, small_seconds in seconds[1].items():
        large_seconds = seconds[2][name]
        print(
            f"{name:20} {small_seconds:6.2f} s {large_seconds:6.2f} s {large_seconds / small_seconds:5.1f}x"
        )
