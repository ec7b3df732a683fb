"""How every command logs and fails."""

import logging
import os
import sys
from collections.abc import Callable

from fednet.base.errors import FEDNetError


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno <= logging.INFO else f"{record.levelname.title()}: "
        print(prefix + record.getMessage(), file=sys.stderr)


def start_logging() -> None:
    log = logging.getLogger("fednet")
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(logging.INFO)
    # The hub logs each retry and asks for a token; failures reach the user as our own errors.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")


def run(command: Callable[[], int | None]) -> int:
    """The exit code, with what the user can fix printed as a message, not a traceback."""
    start_logging()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        return command() or 0
    except KeyboardInterrupt:
        print("Stopped. A rerun continues from what is cached.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        return 1
    except (FEDNetError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
