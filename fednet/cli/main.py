"""The `fednet` command. It imports the rest of the package only once the arguments are read."""

import atexit
import gc
import sys
from collections.abc import Sequence

from fednet.cli import console
from fednet.cli.parser import HYDRA_COMMANDS, make_parser


def main(arguments: Sequence[str] | None = None) -> int:
    given = list(sys.argv[1:] if arguments is None else arguments)
    gc.set_threshold(50_000, 20, 20)  # importing torch makes a million objects, all of them kept
    atexit.register(gc.freeze)  # nor need they be searched for cycles on the way out
    return console.run(lambda: _dispatch(given))


def _dispatch(arguments: list[str]) -> int | None:
    if arguments[:1] and arguments[0] in HYDRA_COMMANDS and not {"-h", "--help"} & set(arguments):
        from fednet.cli.hydra_app import run_hydra

        return run_hydra(arguments[0], arguments[1:])  # type: ignore[func-returns-value]
    options = vars(make_parser().parse_args(arguments))

    from fednet.cli import commands

    return getattr(commands, options.pop("command"))(**options)
