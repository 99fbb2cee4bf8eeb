"""Train several recipes, evaluate them with the same settings, and write one table."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cohesa.cli.evaluate import DEFAULT_ALIGNER
from cohesa.cli.options import RUN_DIRECTORY_HELP, add_device_arguments
from cohesa.errors import require_extra


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recipes", nargs="+", type=Path, metavar="RECIPE.toml", help="the first is the baseline")
    add("--out", required=True, type=Path, metavar="DIRECTORY", help=RUN_DIRECTORY_HELP)
    add("--corpus", required=True, type=Path, metavar="FILE", help="parallel documents to test on")
    add("--contrastive", type=Path, metavar="PATH", help="a contrastive set's directory or file")
    add("--size", type=int, metavar="N", help="use only the corpus's first N sentences")
    add("--items", type=int, metavar="N", help="sample only N contrastive items")
    add(
        "--align",
        nargs="?",
        const=DEFAULT_ALIGNER,
        metavar="ENCODER",
        help="align words, for term consistency",
    )
    add_device_arguments(add)


def run(options: Namespace) -> None:
    with require_extra("train,evaluate"):
        from cohesa.training.comparison import Comparison, read_recipes

    from cohesa.model.device import set_thread_count

    set_thread_count(options.threads)
    settings = {name: getattr(options, name) for name in ("size", "items", "align", "device")}
    comparison = Comparison(read_recipes(options.recipes), options.corpus, options.contrastive, **settings)
    print(comparison.run(options.out), end="")
