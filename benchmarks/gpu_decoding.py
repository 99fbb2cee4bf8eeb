"""Times beam search against `transformers.generate`, with the weights of one from-scratch `sentence` model.

python benchmarks/gpu_decoding.py MODEL_DIRECTORY CORPUS [--sentences 1000] [--batch-sizes 500 250 1000]

Both sides are timed from text to text. `generate` gets length-sorted batches and Cohesa's length limit.
"""

import argparse
import gc
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched, islice
from pathlib import Path

import sacrebleu
import torch
from torch import Tensor, nn
from transformers import GenerationConfig, M2M100Config, M2M100ForConditionalGeneration

from cohesa import Translator
from cohesa.backends.native.input_builder import InputBuilder
from cohesa.corpus import Corpus
from cohesa.model.checkpoint import SINUSOIDAL_LAYER
from cohesa.systems.model import TranslationModel, load_model

BEAM, REPEATS, WARM_UP_SENTENCES = 4, 3, 16


def convert_model(model: TranslationModel) -> M2M100ForConditionalGeneration:
    """M2M100 is the pre-norm class. It gets Cohesa's position table, and a bias on its output layer."""
    ours, architecture = model.transformer.state_dict(), model.transformer.architecture
    if not architecture.norm_first or model.system.uses_context or model.config.tuning != "scratch":
        raise SystemExit("MODEL_DIRECTORY must hold a from-scratch sentence model with norm_first = true.")
    shape, padding = architecture.decoder, model.vocabulary.target.unknown
    sizes = {"layers": shape.layers, "attention_heads": shape.heads, "ffn_dim": shape.feed_forward}
    config = M2M100Config(
        **{f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sizes.items()},
        vocab_size=shape.vocabulary,
        d_model=architecture.d_model,
        max_position_embeddings=architecture.max_positions,
        activation_function=architecture.activation.name.lower(),
        scale_embedding=architecture.embedding_scale != 1,
        # M2M100 gives no position to this token. It must be neither the start nor the end token.
        pad_token_id=padding,
        tie_word_embeddings=False,
    )
    with torch.device("meta"):  # A random initialisation would take seconds.
        peer = M2M100ForConditionalGeneration(config)
        peer.lm_head = nn.Linear(architecture.d_model, shape.vocabulary)
    bias = ours["output.bias"][: shape.vocabulary].clone()
    bias[model.suppress_token_ids[model.suppress_token_ids < shape.vocabulary]] = -torch.inf
    bias[padding] = -torch.inf
    theirs: dict[str, Tensor] = {
        "lm_head.weight": ours["output.weight"][: shape.vocabulary],
        "lm_head.bias": bias,
        "model.shared.weight": ours["encoder.embedding"],
    }
    for name, tensor in ours.items():
        match name.split("."):
            case [stack, "embedding"]:
                theirs[f"model.{stack}.embed_tokens.weight"] = tensor
            case [stack, "positions"]:  # The first token has row `padding` + 1.
                table = nn.functional.pad(tensor, (0, 0, padding + 1, 1))
                peer.get_submodule(f"model.{stack}.embed_positions").weights = table
            case [stack, "norm", kind]:
                theirs[f"model.{stack}.layer_norm.{kind}"] = tensor
            case [stack, "layers", index, *path, kind]:
                parts = SINUSOIDAL_LAYER[f"{path[0]}.norm" if path[-1] == "norm" else ".".join(path)]
                for part, rows in zip(parts, tensor.chunk(len(parts))):
                    theirs[f"model.{stack}.layers.{index}.{part}.{kind}"] = rows
    peer.load_state_dict({name: tensor.clone() for name, tensor in theirs.items()}, assign=True)
    return peer.eval()


@torch.inference_mode()
def generate_translations(
    peer: M2M100ForConditionalGeneration, windows: InputBuilder, sentences: Sequence[str], batch_size: int
) -> list[str]:
    direction, padding = windows.tokenizer, peer.config.pad_token_id
    sources = [windows.build_input(sentence, ()).source for sentence in sentences]
    translations = [""] * len(sources)
    for indices in batched(sorted(range(len(sources)), key=lambda index: len(sources[index])), batch_size):
        own, longest = [sources[index] for index in indices], sources[indices[-1]]
        tokens = torch.tensor([source + (padding,) * (len(longest) - len(source)) for source in own])
        mask = torch.arange(len(longest)) < torch.tensor([len(source) for source in own])[:, None]
        settings = GenerationConfig(
            num_beams=BEAM,
            early_stopping=True,
            max_new_tokens=min(windows.get_max_new_tokens(longest), windows.max_positions - 1),
            decoder_start_token_id=direction.start[0],
            eos_token_id=direction.end,
            pad_token_id=padding,
        )
        outputs = peer.generate(
            input_ids=tokens.to(peer.device),
            attention_mask=mask.long().to(peer.device),
            generation_config=settings,
        )
        for index, row in zip(indices, outputs[:, 1:].tolist()):
            written = row[: row.index(direction.end)] if direction.end in row else row
            translations[index] = direction.target.decode(written)
    return translations


def measure_seconds(translate: Callable[[], list[str]]) -> tuple[float, list[str]]:
    gc.collect()
    start = time.perf_counter()
    translations = translate()  # returns text, so the device has finished
    return time.perf_counter() - start, translations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_directory", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[250, 500, 125, 1000])
    parser.add_argument("--precision", default="bfloat16")
    parser.add_argument(
        "--timeout", type=float, default=10.0, help="seconds after which no batch size starts"
    )
    arguments = parser.parse_args()
    torch.backends.cuda.enable_cudnn_sdp(False)  # Its plan for each shape would slow `generate` down.

    model = load_model(str(arguments.model_directory))
    source, target = model.config.pairs[0]
    pairs = (pair for document in Corpus(arguments.corpus, source, target) for pair in document)
    sentences, references = map(list, zip(*islice(pairs, arguments.sentences)))
    peer, windows = convert_model(model), InputBuilder(model, source, target)
    translator = Translator(
        source, target, model, 0, BEAM, plain=True, precision=arguments.precision, progress=False
    )
    peer.to(translator.device, getattr(torch, translator.precision))
    print(f"{len(sentences)} sentences, beam {BEAM}, {arguments.precision}, {translator.device}")

    def compute_bleu(translations: list[str]) -> float:
        return sacrebleu.corpus_bleu(translations, [references]).score

    runs = [measure_seconds(lambda: translator.translate_documents([sentences])[0]) for _ in range(REPEATS)]
    seconds, ours = min(runs[1:])
    timings = ", ".join(f"{each:.3f}" for each, _ in runs)
    print(
        f"cohesa: {seconds:.3f} s (runs, the first as warm-up: {timings}), BLEU {compute_bleu(ours):.2f}",
        flush=True,
    )

    deadline, peer_seconds = time.perf_counter() + arguments.timeout, []
    generate_translations(peer, windows, sorted(sentences, key=len)[:WARM_UP_SENTENCES], WARM_UP_SENTENCES)
    for batch_size in arguments.batch_sizes:
        if peer_seconds and time.perf_counter() > deadline:
            print(f"transformers, batch {batch_size}: skipped after --timeout")
            continue
        try:
            elapsed, theirs = measure_seconds(
                partial(generate_translations, peer, windows, sentences, batch_size)
            )
        except torch.OutOfMemoryError:
            print(f"transformers, batch {batch_size}: out of memory")
            continue
        peer_seconds.append(elapsed)
        equal_share = sum(map(str.__eq__, ours, theirs)) / len(ours)
        print(
            f"transformers, batch {batch_size}: {elapsed:.3f} s, BLEU {compute_bleu(theirs):.2f},"
            f" {equal_share:.1%} equal to cohesa's",
            flush=True,
        )
    print(f"ratio: {min(peer_seconds) / seconds:.2f}x")


if __name__ == "__main__":
    main()
