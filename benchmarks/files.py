"""File translation: time outside the model, scaling with input size, and memory growth."""

import argparse
import html
import tempfile
import time
from functools import wraps
from pathlib import Path

import data
import psutil

from cohesa import Translator
from cohesa.backends.native import batch, hallucination, word_alignment

SENTENCES_PER_PARAGRAPH = 4
CALL_COUNT = 2000

model_seconds = 0.0


def add_model_timer(owner: object, name: str) -> None:
    function = getattr(owner, name)

    @wraps(function)
    def timed_function(*arguments: object) -> object:
        global model_seconds
        start = time.perf_counter()
        result = function(*arguments)
        model_seconds += time.perf_counter() - start
        return result

    setattr(owner, name, timed_function)


def build_html_book(sentences: list[str]) -> str:
    """HTML with one word in emphasis in each paragraph."""
    paragraphs = []
    for start in range(0, len(sentences), SENTENCES_PER_PARAGRAPH):
        words = html.escape(" ".join(sentences[start : start + SENTENCES_PER_PARAGRAPH])).split()
        words[len(words) // 2] = f"<em>{words[len(words) // 2]}</em>"
        paragraphs.append(f"<p>{' '.join(words)}</p>\n")
    return "".join(paragraphs)


def time_file(translator: Translator, path: Path, target: Path) -> float:
    initial_model_seconds, start = model_seconds, time.perf_counter()
    notes = translator.translate_file(path, target)
    seconds = time.perf_counter() - start
    ratio = 1 - (model_seconds - initial_model_seconds) / seconds
    print(f"{path.name:28} {seconds:6.1f} s, {ratio:5.1%} outside the model, {len(notes)} notes", flush=True)
    return seconds


def measure_memory(translator: Translator) -> None:
    outputs, rss_bytes = set(), []
    for _ in range(CALL_COUNT):
        outputs.add(translator.translate("The soup is ready."))
        rss_bytes.append(psutil.Process().memory_info().rss)
    growth = 100 * (rss_bytes[-1] / rss_bytes[99] - 1)
    print(f"{CALL_COUNT} calls: {len(outputs)} distinct output, memory {growth:+.1f}% after the 100th")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="your own files to time as well")
    parser.add_argument("--size", type=int, default=200, help="sentences of the shorter book")
    options = parser.parse_args()
    for owner, name in (
        (batch.ContinuousBatch, "step"),
        (word_alignment, "compute_cross_attention"),
        (hallucination, "compute_cross_attention"),
    ):
        add_model_timer(owner, name)
    translator = Translator(model="small", progress=False)
    measure_memory(translator)
    sentences, _ = data.read_sentences("ted-resplit.en-de", "train", 10 * options.size)
    with tempfile.TemporaryDirectory() as directory:
        seconds = []
        for step in 10, 1:  # every tenth sentence, so that both books have sentences of the same length
            path = Path(directory, f"book-{len(sentences[::step])}.html")
            path.write_text(build_html_book(sentences[::step]), "utf-8")
            seconds.append(time_file(translator, path, Path(directory, "out")))
        print(f"Ten times the book takes {seconds[1] / seconds[0]:.1f} times as long")
        for path in options.files:
            time_file(translator, path, Path(directory, "out"))
