"""Tables 2 and 4 of CoDoNMT (Lei et al. 2022) on TED en-de, from scratch. Run it again to resume."""

import logging
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from cohesa import CohesaError
from cohesa.cli.evaluate import DEFAULT_ALIGNER
from cohesa.training.comparison import Comparison
from cohesa.training.recipe import Recipe, read_recipe

BASELINE = "sentence"
# What each row changes in the size's `codonmt` recipe. All start from the baseline's weights.
PACKED_SYSTEMS: dict[str, dict[str, Any]] = {
    "sentence-continued": {"system": "sentence", "mixing_decay": 0},
    "concat": {"system": "concat", "mixing_decay": 0},
    "codonmt": {},
    "codonmt-no-mixing": {"mixing_decay": 0},
    "codonmt-no-focusing": {"focus_threshold": 1},
    "codonmt-no-masking": {"mask_ratio": 0},
}
SYSTEMS = PACKED_SYSTEMS | {
    name: {"system": name, "mixing_decay": 0, "pack_length": None, "accumulate": 4}
    for name in ("doct", "han-encoder", "han-joint", "cadec", "mht", "cache")
}
PUBLISHED_BLEU = {
    BASELINE: 24.30,
    "doct": 25.04,
    "han-joint": 25.70,
    "cadec": 26.08,
    "mht": 26.22,
    "codonmt": 26.89,
    "codonmt-no-mixing": 26.60,
    "codonmt-no-focusing": 26.53,
    "codonmt-no-masking": 26.31,
}
TOY_TEST_SIZE = 3  # sentences, and contrastive items


def build_recipes(
    size: str, names: list[str], data: dict[str, Any], output_directory: Path
) -> dict[str, Recipe]:
    path = Path(__file__).with_name(f"{size}.toml")
    baseline = read_recipe(path, data).sentence_stage
    assert baseline
    recipes = {BASELINE: baseline}
    for name in (
        name for name in SYSTEMS if name in names or (name == "han-encoder" and "han-joint" in names)
    ):
        init = output_directory / ("han-encoder" if name == "han-joint" else BASELINE)
        recipes[name] = read_recipe(path, data | SYSTEMS[name] | {"sentence_stage": None, "init": str(init)})
    return recipes


def build_comparison(arguments: list[str] | None = None) -> tuple[Comparison, Path]:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=["toy", "h100", "paper"])
    parser.add_argument("--data", type=Path, required=True, help="holds corpora/ and contrastive/")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--systems", nargs="+", choices=SYSTEMS, help="default: all; for h100, the packed ones"
    )
    parser.add_argument(
        "--align", nargs="?", const=DEFAULT_ALIGNER, help="adds the pronoun, noun and term measures"
    )
    options = parser.parse_args(arguments)

    corpus, is_toy = options.data / "corpora" / "ted-full.en-de", options.size == "toy"
    train, dev, test = ("dev", "dev", "dev") if is_toy else ("train", "dev", "test")
    data = {"to": "de", "train": [str(corpus / f"{train}.tsv.gz")], "dev": [str(corpus / f"{dev}.tsv.gz")]}
    names = options.systems or list(PACKED_SYSTEMS if options.size == "h100" else SYSTEMS)
    test_size = TOY_TEST_SIZE if is_toy else None
    comparison = Comparison(
        build_recipes(options.size, names, data, options.out),
        corpus / f"{test}.tsv.gz",
        options.data / "contrastive" / "contrapro-dev.en-de",
        size=test_size,
        items=test_size,
        align=options.align,
        published_bleu=PUBLISHED_BLEU,
    )
    return comparison, options.out


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("cohesa").setLevel(logging.INFO)
    try:
        comparison, output_directory = build_comparison()
        print(comparison.run(output_directory), end="")
    except CohesaError as error:
        sys.exit(str(error))
