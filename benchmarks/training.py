"""What CoDoNMT's objectives add to a step of `concat`, and whether memory grows with the corpus."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import data
import psutil
import torch

from cohesa.training.distributed import DistributedContext
from cohesa.training.model_init import initialize_model
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import InfiniteSampler
from cohesa.training.trainer import Trainer

TED_CORPUS = data.DATA_DIRECTORY / "corpora" / "ted-resplit.en-de" / "train.tsv.gz"
STEP_COUNT = 6
MIN_COPIES = 3  # copies of the corpus
TINY_SHAPE = "shape = { layers = 1, width = 64, heads = 4, feed_forward = 64, vocabulary = 1000 }"


def measure_step_cost(directory: Path) -> None:
    """On T5-small, with identical batches and interleaved steps."""
    trainers = {}
    for system in "concat", "codonmt":
        recipe = Recipe(system=system, to="de", train=[TED_CORPUS], batch_tokens=512)
        model = initialize_model(recipe, directory)
        trainers[system] = Trainer(
            model, recipe, DistributedContext(torch.device("cpu")), InfiniteSampler(recipe, model)
        )
    seconds = dict.fromkeys(trainers, 0.0)
    for step in range(1, STEP_COUNT + 2):
        for system, trainer in trainers.items():
            start = time.perf_counter()
            trainer.step(step, trainer.build_batch(100 * step, step))
            seconds[system] += (time.perf_counter() - start) * (step > 1)
    print(f"A step of codonmt costs {seconds['codonmt'] / seconds['concat']:.2f}x one of concat", flush=True)


def measure_memory(directory: Path) -> None:
    """Peak RSS of the command without mapped files. The model is tiny, so that the corpus dominates."""
    documents = data.read_documents("ted-resplit.en-de", "train")
    (directory / "recipe.toml").write_text(
        f'system = "codonmt"\ntuning = "scratch"\nto = "de"\nsteps = 20\n{TINY_SHAPE}'
    )
    train_command = [sys.executable, "-m", "cohesa", "train", directory / "recipe.toml"]
    subprocess.run(
        [*train_command, "--train", TED_CORPUS, "--out", directory / "start"], check=True, capture_output=True
    )
    with (directory / "recipe.toml").open("a") as recipe:
        recipe.write('\ninit = "start"\n')  # one vocabulary for both sizes
    for copies in MIN_COPIES, 10 * MIN_COPIES:
        with (corpus := directory / f"{copies}.tsv").open("w", encoding="utf-8") as file:
            for document_index, document in enumerate(documents * copies):
                file.writelines(f"{document_index}\t{source}\t{target}\n" for source, target in document)
        command = [*train_command, "--train", corpus, "--out", directory / str(copies)]
        process, peak_bytes = psutil.Popen(command, stderr=subprocess.DEVNULL), 0
        while process.poll() is None:
            memory_info = process.memory_info()
            peak_bytes = max(peak_bytes, memory_info.rss - memory_info.shared)
            time.sleep(0.05)
        assert process.returncode == 0
        print(f"{copies * sum(map(len, documents)):9,} pairs: {peak_bytes / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["COHESA_CACHE"] = str(Path(temporary, "cache"))
        for measure in measure_step_cost, measure_memory:
            if measure.__name__.removeprefix("measure_") in sys.argv[1:] or not sys.argv[1:]:
                measure(Path(temporary))
