"""The evidence for the defaults, from held-out training images alone.

    python benchmarks/choices.py [fusion views]

Each cell is accuracy in percent / log loss. Rules and temperatures are themselves cross-validated
over the rows of the held-out table.
"""

import sys

import numpy as np
from fitting import fit, load
from sklearn.model_selection import KFold

from fednet.base.arrays import log_softmax
from fednet.classifiers.calibration import calibrate
from fednet.ensemble.fit import CLASS_NAMES, JOINED
from fednet.ensemble.fusion import FUSIONS

DINO = "vit_small_patch14_dinov2.lvd142m"


def cell(table, rule: str, voters: list[str]) -> str:
    votes, labels, fusion = table.stacked(voters), table.labels, FUSIONS[rule]()
    fused = np.empty_like(votes[0])
    for train, rest in KFold(5, shuffle=True, random_state=0).split(labels):
        state = fusion.fit(votes[:, train], labels[train])
        sharpness, _ = calibrate(fusion.scores(state, votes[:, train]), labels[train])
        fused[rest] = log_softmax(sharpness * fusion.scores(state, votes[:, rest]))
    loss = -fused[np.arange(len(labels)), labels].mean()
    return f"{100 * (fused.argmax(1) == labels).mean():.2f} / {loss:.3f}"


def fusion() -> None:
    tables = [fit(load(name)).table for name in ("scene15", "sun8", "corel1k")]
    members = [name for name in tables[0].votes if name not in (JOINED, CLASS_NAMES)]
    rows = {
        rule: (rule, members) for rule in ("add", "product", "max", "vote", "weighted", "stack")
    }
    rows |= {
        "best member (SigLIP)": ("add", members[-1:]),
        "early": ("add", [JOINED]),
        "stack + joined": ("stack", [*members, JOINED]),
        "weighted + joined + class names": ("weighted", [*members, JOINED, CLASS_NAMES]),
        "stack + joined + class names": ("stack", [*members, JOINED, CLASS_NAMES]),
    }
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(cell(table, *row) for table in tables)} |")


def views() -> None:
    """For DINOv2, the member that early exit runs on every image."""
    dataset, small = load("scene15"), {"name": DINO, "size": 126}
    ensembles = {
        "class token": [small | {"patch_tokens": False}],
        "+ patch tokens": [small],
        "+ patch tokens + flip": [small | {"flip": True}],
        "+ patch tokens + an 84-px member": [small, small | {"size": 84}],
    }
    for name, ensemble in ensembles.items():
        table = fit(dataset, ensemble=ensemble).table
        print(f"| {name} | {cell(table, 'stack', list(table.votes))} |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["fusion", "views"]:
        globals()[part]()
