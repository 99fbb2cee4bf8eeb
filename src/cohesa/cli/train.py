"""Train a model on parallel documents."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cohesa.cli.options import RUN_DIRECTORY_HELP, add_device_arguments, get_specified_options
from cohesa.errors import require_extra

RECIPE_FIELDS = ("system", "base", "tuning", "from", "to", "train", "dev", "steps")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", nargs="?", type=Path, metavar="RECIPE.toml", help="settings, which the flags override")
    add("--out", required=True, type=Path, metavar="DIRECTORY", help=RUN_DIRECTORY_HELP)
    add("--system", help="carried (the default), sentence, codonmt, han-joint and more: see the docs")
    add("--base", help="a Hugging Face name or a directory; default: google-t5/t5-small")
    add("--tuning", choices=["adapter", "full", "scratch"], help="what is trained; default: adapter")
    add("--from", metavar="LANGUAGE", help="default: en")
    add("--to", metavar="LANGUAGE")
    add("--train", nargs="+", metavar="FILE", help="parallel documents: TSV, TMX, two files and more")
    add("--dev", nargs="+", metavar="FILE", help="parallel documents, for loss and BLEU")
    add("--steps", type=int, metavar="N", help="default: 1000")
    add_device_arguments(add)


def run(options: Namespace) -> None:
    # Lazy import: `--help` must not load PyTorch.
    from cohesa.model.device import choose_device, set_thread_count
    from cohesa.training.recipe import read_recipe

    set_thread_count(options.threads)
    recipe = read_recipe(options.recipe, get_specified_options(options, RECIPE_FIELDS))
    with require_extra("train"):
        from cohesa.training.loop import train

        train(recipe, options.out, choose_device(options.device))
