"""The `cohesa` command: argument parsing, dispatch and exit codes."""

import argparse
import gc
import logging
import os
import sys
from importlib.metadata import version
from typing import NoReturn

from cohesa.cli import attention, compare, evaluate, links, serve, train, translate
from cohesa.errors import CohesaError

EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 130, 141
GC_THRESHOLD = 50_000  # The default triggers many collections during the imports.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"cohesa: {message}. See `{self.prog} --help`.\n")


def main(arguments: list[str] | None = None) -> int:
    parser = _Parser(prog="cohesa", description="Translates documents, not loose sentences.")
    parser.add_argument("--version", action="version", version=f"cohesa {version('cohesa')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in translate, serve, train, evaluate, compare, links, attention:
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    options = parser.parse_args(arguments)

    if options.run is not serve.run:  # A long-running server needs regular collections.
        gc.set_threshold(GC_THRESHOLD)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # A failed download is reported below.
    logging.basicConfig(format="cohesa: %(message)s")
    logging.getLogger("cohesa").setLevel(logging.INFO)
    try:
        options.run(options)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # The flush at exit would fail again.
        return EXIT_BROKEN_PIPE
    except (CohesaError, OSError) as error:
        print("cohesa:", *str(error).splitlines(), file=sys.stderr)
        return 1
    return 0
