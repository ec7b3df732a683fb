"""The log, and progress bars with rate and time left."""

import logging
import sys
from typing import Any, Self

log = logging.getLogger("fednet")


def progress(label: str, total: int | None, unit: str = "img", initial: int = 0) -> Any:
    """A bar on stderr, shown once a step has taken two seconds, and sparingly in a log file."""
    if total == 1:  # nothing to show, and importing tqdm is a tenth of a one-photo search
        return _NoBar()
    from tqdm import tqdm

    interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=label,
        total=total,
        initial=initial,
        unit=unit,
        unit_scale=unit == "B",
        delay=2,
        mininterval=0.2 if interactive else 30,
        maxinterval=60,
        smoothing=0.05,
        disable=log.level > logging.INFO,
    )


class _NoBar:
    def __enter__(self) -> Self:
        return self

    def update(self, count: int = 1) -> None: ...

    def close(self, *_: object) -> None: ...

    __exit__ = close
