"""Flags that several commands share."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

RUN_DIRECTORY_HELP = "a new directory, or that of an interrupted run"
MODEL_OPTIONS = ("model", "context", "beam", "precision", "threads", "device")


def add_device_arguments(add: Callable[..., object]) -> None:
    add("--threads", type=int, metavar="N", help="default: all cores")
    add("--device", help="cpu, cuda or cuda:N; default: a GPU if there is one")


def add_model_arguments(add: Callable[..., object], precisions: list[str] | None = None) -> None:
    add("--model", help="base, small, a directory or a Hugging Face name; default: chosen by the languages")
    add("--context", type=int, metavar="N", help="previous sentences used as context; default: the model's")
    add("--beam", type=int, metavar="N", help="beam size; default: 4")
    add("--precision", choices=precisions, help="default: the fastest")
    add_device_arguments(add)


def get_specified_options(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Return the options in `names` that are not None, so that the callee's defaults apply to the others."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}
