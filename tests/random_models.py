"""Tiny from-scratch models whose random weights give searches that branch, merge and end."""

import json
from dataclasses import replace
from random import Random

import torch

from cohesa.backends.native.beam import SearchRequest
from cohesa.backends.native.input_builder import InputBuilder
from cohesa.systems import SYSTEMS
from cohesa.systems.model import ModelConfig, TranslationModel

WORDS = "the lamp is old where my key and why did you take it was in garden".split()  # noqa: SIM905
CHOICES = ["er", "sie", "es"]


def build_model(base, system="sentence", tuning="scratch", **options):
    """Return an unfrozen model in evaluation mode."""
    torch.manual_seed(0)
    config = ModelConfig(
        base=str(base),
        tuning=tuning,
        system=system,
        options=options,
        added_tokens=SYSTEMS[system].needs_separator,
        context=2 * SYSTEMS[system].uses_context,
        choices=CHOICES * SYSTEMS[system].is_logit_bias_only,
    )
    model = TranslationModel(config).eval()
    transformer = model.transformer
    # With tied random embeddings, a model repeats its input token for ever.
    weight = torch.randn_like(transformer.output.weight) * 0.3 / transformer.architecture.output_scale
    weight[model.vocabulary.end] = 0
    transformer.output.weight = torch.nn.Parameter(weight)
    transformer.decoder.embedding = torch.nn.Parameter(transformer.decoder.embedding.detach().clone())
    bias = torch.zeros(len(weight))
    bias[model.vocabulary.end] = 6.0  # near the best of the other logits
    transformer.output.bias = torch.nn.Parameter(bias)
    if transformer.separator:
        transformer.separator.bias = torch.nn.Parameter(torch.full((1,), 5.0))
        torch.nn.init.zeros_(transformer.separator.weight)
    return model


def copy_with_layers(base, directory, layer_count):
    """Copy the Marian checkpoint `base` with `layer_count` pre-norm layers, for a model from scratch."""
    directory.mkdir()
    for path in base.iterdir():
        (directory / path.name).write_bytes(path.read_bytes())
    config = json.loads((base / "config.json").read_text())
    changes = {"encoder_layers": layer_count, "decoder_layers": layer_count, "norm_first": True}
    (directory / "config.json").write_text(json.dumps(config | changes))
    return directory


def generate_sentences(count, seed=0):
    generator = Random(seed)
    return [" ".join(generator.choices(WORDS, k=generator.randint(1, 7))) for _ in range(count)]


def build_requests(model, count, beam_size=4):
    """Each has up to two context sentences, and a draft if the system needs one."""
    input_builder, sentences = InputBuilder(model, "en", "de"), generate_sentences(count + 2)
    pairs = [
        input_builder.encode_pair(*pair) for pair in zip(sentences, generate_sentences(count + 2, seed=1))
    ]
    requests = []
    for index in range(count):
        context = pairs[index + index % 3 : index + 2] if model.system.uses_context else []
        window = input_builder.build_input(sentences[index + 2], context)
        if context and model.system.needs_draft:
            window = replace(window, draft=pairs[index + 2])
        requests.append(SearchRequest(window, beam_size, max_new_tokens=4 + 5 * index % 11))
    return requests


def run_batch(batch, requests, per_step=None):
    """Return each request's output. With `per_step`, that many requests are added at each step."""
    waiting, searches, results = list(requests), [], {}
    while len(results) < len(requests):
        admitted, waiting = waiting[: per_step or len(waiting)], waiting[per_step or len(waiting) :]
        searches += map(batch.add_request, admitted)
        results.update(batch.step())
    return [results[search] for search in searches]
