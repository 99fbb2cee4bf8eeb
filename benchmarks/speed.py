"""Cohesa against its peers in one run, on the same weights and cores, from text to text."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import NamedTuple

import ctranslate2
import data
import numpy as np
import peers
import torch
from marian import measure_marian_speeds
from peers import TranslateFn, time_call
from quality import BASE_MODELS, compute_bleu

from cohesa import Translator
from cohesa.model.kernels import dot, int8, ops
from cohesa.systems import SYSTEMS
from cohesa.systems.model import ModelConfig, TranslationModel

RECIPES = Path(__file__).parents[1] / "recipes" / "shipped"
# The corpus, and how many of its segments count as 1,000 sentences of talks.
CORPORA = {
    "subtitles": ("subtitles.en-ru", 2000),
    "news": ("newstest2014.en-de", 1000),
    "paragraphs": ("newstest2014.en-de", 500),
}
SENTENCES_PER_PARAGRAPH = 3
CONTEXT_SIZE = 3
# A child process inherits its parent's peak RSS, so this small process launches it.
RSS_LAUNCHER_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print("", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Row(NamedTuple):
    workload: str
    ratio: float
    target: float | None
    detail: str
    utilization: float | None = None


class Benchmark:
    """A base model and its shipped adapter. Each `measure_` method yields rows of the table."""

    def __init__(self, model: str, directory: Path, options: argparse.Namespace) -> None:
        self.model, self.base, self.directory, self.options = model, BASE_MODELS[model], directory, options
        self.peer = peers.CTranslate2(self.base, directory / model, options.cores)
        self.book = data.read_sentences("ted-maruf.en-de", "test", 1000)[0]

    def build_cohesa(self, model: str | TranslationModel, **settings: object) -> TranslateFn:
        translator = Translator(model=model, progress=False, threads=self.options.cores, **settings)
        translator.translate("A first call to the kernels is not timed. It also loads the kernels' lexicon.")
        return lambda sources: translator.translate_documents([sources])[0]

    def build_batched_peer(self, sources: list[str], beam: int = 4) -> TranslateFn:
        worker_count, batch_size = self.options.peer or self.peer.find_fastest_settings(sources[:128], beam)
        return self.peer.build_function(worker_count, batch_size, beam)

    def compare_speeds(
        self, workload: str, target: float, translate: TranslateFn, peer: TranslateFn, jobs: list[list[str]]
    ) -> Row:
        """Runs are interleaved, so that load changes affect both."""
        cohesa_seconds = peer_seconds = operations = 0.0
        for sources in jobs:
            seconds, translations = time_call(translate, sources)
            cohesa_seconds += seconds
            peer_seconds += time_call(peer, sources)[0]
            operations += self.count_operations(sources, translations)
        count = sum(map(len, jobs))
        detail = f"{count / cohesa_seconds:.1f} and {count / peer_seconds:.1f} a second"
        utilization = operations / cohesa_seconds / self.peak_int8_rate
        return Row(workload, peer_seconds / cohesa_seconds, target, detail, utilization)

    def measure_sentences(self) -> Iterator[Row]:
        for beam, name, target in (4, "beam 4", 3), (1, "greedy", 2):
            translate = self.build_cohesa(self.base, context=0, plain=True, beam=beam)
            for text, (corpus, size) in CORPORA.items():
                sources = data.read_sentences(corpus, "test", round(size * self.options.share))[0]
                if text == "paragraphs":
                    sources = [" ".join(group) for group in zip(*[iter(sources)] * SENTENCES_PER_PARAGRAPH)]
                peer = self.build_batched_peer(sources, beam)
                yield self.compare_speeds(
                    f"Sentence-level, {name}, {text}", target, translate, peer, [sources]
                )

    def measure_precision(self) -> Iterator[Row]:
        sources, references = data.read_sentences(
            "newstest2014.en-de", "test", round(1500 * self.options.share)
        )
        int8_bleu, float_bleu = (
            compute_bleu(
                self.build_cohesa(self.base, context=0, plain=True, precision=name)(sources), references
            )
            for name in ("int8", "float32")
        )
        detail = f"{int8_bleu:.2f} and {float_bleu:.2f}"
        yield Row("BLEU in int8, over that in float32", int8_bleu / float_bleu, 1 - 0.3 / float_bleu, detail)

    def measure_documents(self) -> Iterator[Row]:
        translate, book = self.build_cohesa(self.model), self.book
        yield self.compare_speeds(
            "1,000 sentences, defaults", 2, translate, self.build_batched_peer(book), [book]
        )
        pages = [talk[:20] for talk in data.read_documents("ted-maruf.en-de", "test")[-4:]]
        pages = [[source for source, _ in page] for page in pages]
        yield self.compare_speeds("20 sentences, defaults", 1, translate, self.peer.build_function(1), pages)
        yield self.compare_speeds(
            "One sentence", 1.5, translate, self.peer.build_function(1), [[source] for source in pages[0]]
        )

    def measure_codonmt(self) -> Iterator[Row]:
        """An untrained `codonmt` gives the base model's output, at the cost of a trained one."""
        options = SYSTEMS["codonmt"].pretrained_options
        config = ModelConfig(
            base=self.base, system="codonmt", options=options, added_tokens=True, context=CONTEXT_SIZE
        )
        sources = self.book[: round(1000 * self.options.share)]
        seconds, targets = time_call(
            self.build_cohesa(TranslationModel(config).freeze(), plain=True), sources
        )
        speed = sum(map(len, sources)) / seconds
        # The peer decodes one window at a time, so a sample of the document gives its speed.
        sample = slice(len(sources) // 2, len(sources) // 2 + 16)
        peer_speed = (
            sum(map(len, sources[sample]))
            / time_call(self.peer.translate_in_windows, sources[sample], targets[sample], CONTEXT_SIZE)[0]
        )
        yield Row(
            "`codonmt`, one long document",
            speed / peer_speed,
            5,
            f"{speed:.0f} and {peer_speed:.0f} characters a second",
        )

    def measure_command(self) -> Iterator[Row]:
        cohesa_arguments = ["-m", "cohesa", "translate", "-", "--to", "de", "--model", self.model]
        peer_arguments = ["-c", peers.TRANSFORMERS_SCRIPT, self.base]
        cost, peer_cost = (
            min(time_call(measure_peak_memory, arguments, self.book[:1])[0] for _ in range(2))
            for arguments in (cohesa_arguments, peer_arguments)
        )
        yield Row("The whole command, one sentence", peer_cost / cost, 2, f"{cost:.1f} and {peer_cost:.1f} s")
        if self.model == "base":
            # The peer's memory peaks on its batch of the longest sentences, so it gets only that batch.
            book = self.book[: round(2000 * self.options.share)]
            cost, peer_cost = (
                measure_peak_memory(cohesa_arguments, book),
                measure_peak_memory(peer_arguments, sorted(book, key=len)[-16:]),
            )
            yield Row("Peak memory for a book", peer_cost / cost, 2, f"{cost:.0f} and {peer_cost:.0f} MB")

    def measure_training(self) -> Iterator[Row]:
        """The first steps are the slowest, because no base model output is cached yet."""
        corpora, steps = RECIPES.parents[1] / "build" / "corpora", 20
        subprocess.run([sys.executable, RECIPES / "generate.py", corpora], check=True)
        from cohesa.training.distributed import DistributedContext
        from cohesa.training.model_init import initialize_model
        from cohesa.training.recipe import read_recipe
        from cohesa.training.sampler import InfiniteSampler
        from cohesa.training.trainer import Trainer

        recipe = read_recipe(RECIPES / f"{self.model}-de.toml", {})
        model = initialize_model(recipe, self.directory)
        trainer = Trainer(
            model, recipe, DistributedContext(torch.device("cpu")), InfiniteSampler(recipe, model)
        )
        batches = [trainer.build_batch(1000 * step, step) for step in range(steps)]
        seconds = sum(time_call(trainer.step, *arguments)[0] for arguments in enumerate(batches, 1))
        speed = sum(batch_size.sample_count for batch_size in batches) / seconds
        pairs = [
            tuple(line.split("\t")[1:])
            for line in (corpora / "scenes.en-de.tsv").read_text("utf-8").splitlines()
        ]
        peer_speed = peers.measure_peft_speed(
            self.base, [pairs[start : start + 4] for start in range(0, 128, 4)]
        )
        yield Row(
            "Training the shipped recipe", speed / peer_speed, 2, f"{speed:.1f} and {peer_speed:.1f} a second"
        )

    def count_operations(self, sources: list[str], targets: list[str]) -> float:
        """Count the linear layers' operations for the 1-best translations."""
        source_weights, target_weights = self.weights_per_token
        lengths = (
            sum(map(len, map(self.peer.tokenize, sources))),
            sum(len(tokens) + 1 for tokens in self.peer.tokenizer.encode(targets)),
        )
        return 2.0 * (source_weights * lengths[0] + target_weights * lengths[1])

    @cached_property
    def weights_per_token(self) -> tuple[int, int]:
        """The weight counts applied to each source token and to each target token."""
        parameters = TranslationModel(
            ModelConfig(base=self.base), uninitialized=True
        ).transformer.named_parameters()
        sizes = {name: parameter.numel() for name, parameter in parameters if name.endswith("weight")}
        source_weights = sum(
            size for name, size in sizes.items() if name.startswith("encoder") or ".source." in name
        )
        return source_weights, sum(sizes.values()) - source_weights

    @cached_property
    def peak_int8_rate(self) -> float:
        """Operations per second of the int8 GEMM on data that fits in the CPU cache."""
        inputs, empty = np.ones((256, 512), "f"), np.empty((0, 0), "f")
        arguments = (
            inputs,
            empty,
            0.0,
            0,
            *int8.pack(np.ones((2048, 512), "f"), None),
            empty,
            np.empty((256, 2048), "f"),
        )
        with ops.use_fused_kernels(self.options.cores):
            return 2 * 256 * 512 * 2048 / median(time_call(int8.linear, *arguments)[0] for _ in range(200))


def measure_peak_memory(arguments: list[str], lines: list[str]) -> float:
    """Run Python with `arguments`, and `lines` as standard input. Return its peak RSS in MB."""
    with tempfile.TemporaryFile() as input_file:
        input_file.write("\n".join(lines).encode())
        input_file.seek(0)
        process = subprocess.run(
            [sys.executable, "-S", "-c", RSS_LAUNCHER_SCRIPT, sys.executable, *arguments],
            stdin=input_file,
            capture_output=True,
            check=True,
        )
    return int(process.stdout.split()[-1]) * 1024 / 1e6


def measure_marian(directory: Path, options: argparse.Namespace) -> Iterator[Row]:
    for beam in 4, 1:
        speed, peer_speed = measure_marian_speeds(directory, options.cores, beam, round(1000 * options.share))
        yield Row(
            f"Fixed lengths, no pruning, beam {beam}",
            speed / peer_speed,
            None,
            f"{speed:.1f} and {peer_speed:.1f} a second",
        )


def print_row(model: str, row: Row) -> bool:
    passed = row.target is None or row.ratio >= row.target
    target = "" if row.target is None else f"{row.target:.3g}x, {'met' if passed else '**missed**'}"
    limit = f"{row.utilization:.0%}" if row.utilization else ""
    print(f"| {model} | {row.workload} | {row.detail} | {row.ratio:.2f}x | {target} | {limit} |", flush=True)
    return passed


if __name__ == "__main__":
    parts = ["sentences", "precision", "documents", "codonmt", "command", "training"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*parts, "marian"], default=[*parts, "marian"])
    parser.add_argument("--models", nargs="+", choices=BASE_MODELS, default=BASE_MODELS)
    parser.add_argument("--peer", nargs=2, type=int, metavar=("WORKERS", "BATCH"), help="skips the tuning")
    parser.add_argument("--share", type=float, default=0.2, help="of 1,000 sentences, where no size is fixed")
    parser.add_argument("--cores", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(options.cores)
    torch.set_num_threads(options.cores)
    print(
        f"{options.cores} cores, {'VNNI' if dot.VNNI else 'no VNNI'}, CTranslate2 {ctranslate2.__version__}"
    )
    print(
        "| Model | Work | Cohesa and its peer | Ratio | Target | Of the int8 limit |",
        "|---" * 6 + "|",
        sep="\n",
    )
    passed = []
    with tempfile.TemporaryDirectory() as temporary:
        for model in options.models if set(parts) & set(options.only) else ():
            benchmark = Benchmark(model, Path(temporary), options)
            passed += [
                print_row(model, row)
                for part in parts
                if part in options.only
                for row in getattr(benchmark, f"measure_{part}")()
            ]
        if "marian" in options.only:
            passed += [print_row("Marian", row) for row in measure_marian(Path(temporary), options)]
    sys.exit(not all(passed))
