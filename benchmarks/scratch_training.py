"""Transformer-base from scratch on TED: the input pipeline alone, and whole steps against `transformers`."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import data
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import M2M100Config, M2M100ForConditionalGeneration

from cohesa.model.device import choose_device
from cohesa.training.distributed import DistributedContext
from cohesa.training.model_init import initialize_model
from cohesa.training.packing import Packer
from cohesa.training.recipe import Recipe, read_recipe
from cohesa.training.sampler import InfiniteSampler
from cohesa.training.trainer import Trainer

RECIPE = Path(__file__).parents[1] / "recipes" / "reproduce" / "h100.toml"
CORPUS = data.DATA_DIRECTORY / "corpora" / "ted-full.en-de" / "train.tsv.gz"
DEVICE = choose_device(None)
BATCH_TOKENS, STEP_COUNT, WARM_UP_STEPS = (16384, 60, 5) if DEVICE.type == "cuda" else (2048, 4, 1)
SORTED_BATCHES = 40  # The peer sorts the samples of so many batches by length, to pad little.


def measure_throughput(run_step: Callable[[int], int], step_count: int = STEP_COUNT) -> float:
    """Target tokens a second. `run_step` takes the step's index, and returns its target tokens."""
    for step in range(WARM_UP_STEPS):
        run_step(step)
    torch.get_device_module(DEVICE).synchronize()
    start = time.perf_counter()
    token_count = sum(map(run_step, range(WARM_UP_STEPS, WARM_UP_STEPS + step_count)))
    torch.get_device_module(DEVICE).synchronize()
    return token_count / (time.perf_counter() - start)


def measure_pipeline(recipe: Recipe, directory: Path) -> float:
    recipe = recipe.model_copy(update={"batch_tokens": 16384})
    model = initialize_model(recipe, directory)
    packer = Packer(InfiniteSampler(recipe, model), recipe, model, DistributedContext(torch.device("cpu")))
    return measure_throughput(lambda step: packer(1000 * step, step).token_count, 100)


def measure_cohesa(recipe: Recipe, directory: Path) -> float:
    model = initialize_model(recipe, directory).to(DEVICE)
    updates = Trainer(model, recipe, DistributedContext(DEVICE), InfiniteSampler(recipe, model))

    def run_step(step: int) -> int:
        batch = updates.build_batch(1000 * step, step + 1)
        updates.step(step + 1, batch)
        return batch.token_count

    return measure_throughput(run_step)


def build_peer_batches(
    recipe: Recipe, stream: InfiniteSampler
) -> list[tuple[torch.Tensor, torch.Tensor, int]]:
    """Length-sorted, padded with 0, and already on the device: sources, labels and the count of labels."""
    examples, token_count = [], 0
    while token_count < SORTED_BATCHES * recipe.batch_tokens:
        window, target = stream[len(examples)].example
        examples.append((torch.tensor(window.source), torch.tensor(target)))
        token_count += len(target)
    groups: list[list[tuple[torch.Tensor, torch.Tensor]]] = [[]]
    for example in sorted(examples, key=lambda example: max(map(len, example))):
        if len(groups[-1]) * max(map(len, example)) >= recipe.batch_tokens:
            groups.append([])
        groups[-1].append(example)
    padded = [[pad_sequence(list(side), batch_first=True) for side in zip(*group)] for group in groups[:-1]]
    batches = [
        (source.to(DEVICE), labels.to(DEVICE), int(labels.count_nonzero())) for source, labels in padded
    ]
    return [batches[index] for index in torch.randperm(len(batches))]


def measure_transformers(recipe: Recipe, directory: Path) -> float:
    """M2M100 is its pre-norm model with sinusoidal positions and tied embeddings. Attention is SDPA."""
    batches, shape = (
        build_peer_batches(recipe, InfiniteSampler(recipe, initialize_model(recipe, directory))),
        recipe.shape,
    )
    stack = {
        "layers": shape.layers,
        "attention_heads": shape.heads,
        "ffn_dim": shape.feed_forward,
        "layerdrop": 0.0,
    }
    config = M2M100Config(
        **{f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in stack.items()},
        vocab_size=shape.vocabulary,
        d_model=shape.width,
        dropout=recipe.dropout,
        attention_dropout=0.0,
        pad_token_id=0,
        use_cache=False,
    )
    model = M2M100ForConditionalGeneration(config).to(DEVICE).train()
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    torch.backends.cuda.enable_cudnn_sdp(False)  # It would build a plan for each new shape.

    def run_step(step: int) -> int:
        source, labels, token_count = batches[step % len(batches)]
        with torch.autocast(DEVICE.type, torch.bfloat16, DEVICE.type == "cuda"):
            inputs = functional.pad(labels[:, :-1], (1, 0), value=1)
            logits = model(source, source > 0, inputs).logits.flatten(0, 1)
            loss = functional.cross_entropy(logits, labels.flatten(), ignore_index=0, label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), recipe.clip)
        optimizer.step()
        return token_count

    return measure_throughput(run_step)


def main() -> None:
    codonmt = read_recipe(RECIPE, {"to": "de", "train": [str(CORPUS)], "batch_tokens": BATCH_TOKENS})
    sentence = codonmt.sentence_stage
    assert sentence
    measures = {
        "pipeline": (measure_pipeline, codonmt),
        "sentence": (measure_cohesa, sentence),
        "codonmt": (measure_cohesa, codonmt),
        "transformers": (measure_transformers, sentence),
    }
    results = {}
    with tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[1:] or measures:
            measure, recipe = measures[name]
            results[name] = measure(recipe, Path(directory))
            print(f"{name:13}{results[name]:12,.0f} target tokens a second on {DEVICE}", flush=True)
    if {"sentence", "transformers"} <= results.keys():
        print(f"sentence / transformers: {results['sentence'] / results['transformers']:.2f}x")


if __name__ == "__main__":
    main()
