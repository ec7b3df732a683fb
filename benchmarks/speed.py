"""Every feature beside its peer, through the commands and Python, cold and warm, as one table.

    python benchmarks/speed.py [PART...]        needs: pip install '.[benchmarks]'

With no parts it runs them all, which takes an hour or two on two cores. Cold means an empty
FEDNET_CACHE, so networks are compiled; weights are already downloaded. Set KEEP=DIR to keep the
models and caches.
"""

import os
import sys
from pathlib import Path

import classic
import harness
import speed_search
import speed_training

PARTS = {
    "help": speed_training.help_texts,
    "few": speed_training.few_images,
    "classes": speed_training.many_classes,
    "scene15": speed_training.scene15,
    "finetune": speed_training.against_fine_tuning,
    "modern": speed_training.modern,
    "audit": speed_training.audit,
    "export": speed_training.export,
    "bow": lambda _: classic.runs(),
    "similar": speed_search.similar,
    "covers": speed_search.covers,
    "million": speed_search.million,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown parts {unknown}. Valid: {', '.join(PARTS)}.")
    with harness.scratch() as scratch:
        folder = Path(os.environ.get("KEEP", scratch)).resolve()
        folder.mkdir(exist_ok=True)
        for name in sys.argv[1:] or PARTS:
            PARTS[name](folder)
    harness.finish()
