"""`cohesa serve` against the library: throughput, equal outputs, memory growth and cancellation."""

import argparse
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from statistics import median

import data
import psutil

from cohesa import Translator
from cohesa.text.sentences import find_sentence_spans

CLIENT_COUNT, SENTENCES_PER_PARAGRAPH = 16, 3
ROUND_COUNT, SEQUENTIAL_COUNT = 3, 48
IDLE_CPU_LOAD, CPU_SAMPLE_SECONDS = 0.1, 0.2  # in cores, and seconds


@contextmanager
def start_server(model: str) -> Iterator[tuple[int, psutil.Process]]:
    command = [sys.executable, "-m", "cohesa", "serve", "--port", "0", "--to", "de", "--model", model]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(int(match[1]) for line in process.stderr if (match := re.search(r":(\d+)$", line)))
            yield port, process
        finally:
            process.terminate()


@contextmanager
def send_request(port: int, text: str) -> Iterator[HTTPConnection]:
    body = json.dumps({"q": text, "source": "en", "target": "de"}).encode()
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
        yield connection


def translate_text(port: int, text: str) -> str:
    with send_request(port, text) as connection:
        return json.load(connection.getresponse())["translatedText"]


def translate_concurrently(port: int, texts: list[str]) -> list[str]:
    with ThreadPoolExecutor(CLIENT_COUNT) as clients:
        return list(clients.map(partial(translate_text, port), texts))


def measure_throughput(port: int, paragraphs: list[str], model: str) -> None:
    library = Translator(model=model, progress=False)
    documents = [[text[start:end] for start, end in find_sentence_spans(text, "en")] for text in paragraphs]
    library.translate_documents(documents[:CLIENT_COUNT])  # Both load their kernels and dictionaries.
    translate_concurrently(port, paragraphs[:CLIENT_COUNT])
    sentence_count, ratios = sum(map(len, documents)), []
    for _ in range(ROUND_COUNT):  # interleaved, so that load changes affect both
        start = time.perf_counter()
        library.translate_documents(documents)
        middle = time.perf_counter()
        concurrent_results = translate_concurrently(port, paragraphs)
        library_speed, server_speed = (
            sentence_count / (middle - start),
            sentence_count / (time.perf_counter() - middle),
        )
        ratios.append(server_speed / library_speed)
        speeds = f"library {library_speed:.1f}, {CLIENT_COUNT} clients {server_speed:.1f}"
        print(f"Sentences/s: {speeds}: {ratios[-1]:.0%}", flush=True)
    print(f"Median: {median(ratios):.0%}")
    sequential_results = [translate_text(port, text) for text in paragraphs[:SEQUENTIAL_COUNT]]
    equal_count = sum(map(str.__eq__, concurrent_results, sequential_results))
    print(f"{equal_count} of {len(sequential_results)} responses equal those of a single client")


def measure_memory(port: int, process: psutil.Process, request_count: int) -> None:
    texts, warm_up_count = [f"Room {number} is free." for number in range(request_count)], request_count // 10
    rss_mb = []
    for part in texts[:warm_up_count], texts[warm_up_count:]:
        translate_concurrently(port, part)
        rss_mb.append(process.memory_info().rss / 10**6)
    initial_mb, final_mb = rss_mb
    sizes = f"{initial_mb:.0f} MB at request {warm_up_count}, {final_mb:.0f} MB at {request_count}"
    print(f"{sizes}: {final_mb / initial_mb - 1:+.1%}", flush=True)


def measure_disconnect(port: int, process: psutil.Process, paragraphs: list[str]) -> None:
    def get_cpu_load() -> float:
        return process.cpu_percent(CPU_SAMPLE_SECONDS) / 100

    with send_request(port, "\n\n".join(paragraphs * (1 + 2000 // len(paragraphs)))):
        time.sleep(2)
        start = time.perf_counter()
        translate_text(port, "The soup is ready.")
        print(f"A sentence beside a book takes {time.perf_counter() - start:.2f} s")
        busy_load = get_cpu_load()
    start = time.perf_counter()
    while get_cpu_load() > IDLE_CPU_LOAD:
        pass
    idle_seconds = time.perf_counter() - start
    print(f"{busy_load:.1f} cores busy with the book; idle {idle_seconds:.1f} s after a disconnect")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="base")
    parser.add_argument("--paragraphs", type=int, default=192)
    parser.add_argument("--requests", type=int, default=2000, help="for the memory")
    options = parser.parse_args()
    sentences, _ = data.read_sentences(
        "ted-resplit.en-de", "train", SENTENCES_PER_PARAGRAPH * options.paragraphs
    )
    starts = range(0, len(sentences), SENTENCES_PER_PARAGRAPH)
    paragraphs = [" ".join(sentences[start : start + SENTENCES_PER_PARAGRAPH]) for start in starts]
    with start_server(options.model) as (port, process):
        measure_memory(port, process, options.requests)  # first, before other requests grow the caches
        measure_throughput(port, paragraphs, options.model)
        measure_disconnect(port, process, paragraphs)
