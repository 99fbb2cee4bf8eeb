"""Plot a HAN model's context attention for one target word."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cohesa.text.files import check_outputs, decode_text, read_bytes, write_atomically


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="FILE", help="a short plain text")
    add("--model", required=True, metavar="DIRECTORY", help="a trained han-encoder, han-decoder or han-joint")
    add("--to", dest="target", required=True, metavar="LANGUAGE")
    add("--from", dest="source", default="en", metavar="LANGUAGE", help="default: en")
    add("--word", required=True, help="a word of the translation")
    add("--sentence", type=int, metavar="N", help="counted from 1; default: the last that has the word")
    add("-o", "--output", required=True, type=Path, metavar="PICTURE.svg")


def run(options: Namespace) -> None:
    check_outputs([options.output], [options.input])
    text = decode_text(read_bytes(options.input), str(options.input))

    # Lazy import: `--help` must not load PyTorch.
    from cohesa.cli.attention_svg import render_svg
    from cohesa.cli.attention_weights import extract_attention

    panels = extract_attention(
        options.model, options.source, options.target, text, options.word, options.sentence
    )
    write_atomically(options.output, render_svg(panels))
