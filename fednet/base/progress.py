"""The log, and progress bars with rate and time left."""

import logging
import sys

from tqdm import tqdm

log = logging.getLogger("fednet")


def progress(label: str, total: int | None, unit: str = "img", initial: int = 0) -> tqdm:
    """A bar on stderr, shown once a step has taken two seconds, and sparingly in a log file."""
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
