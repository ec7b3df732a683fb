"""An evaluation's plots, as PDF files for papers."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from fednet.base.atomic import write_bytes
from fednet.reports.metrics import CALIBRATION_BINS, per_class, reliability

MOST_NAMED = 70  # more class names than this would not be legible on a page
MOST_DRAWN = 2000
BLUE = "#2563b0"
# Class names are text, not formulas; publishers refuse Type 3 fonts.
_STYLE = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42, "font.size": 9}


def save_plots(
    folder: Path, names: Sequence[str], truth: np.ndarray, probabilities: np.ndarray
) -> None:
    plots = {"confusion": _confusion, "per_class": _per_class, "reliability": _reliability}
    # It warns of each character that its font lacks.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        short = [name.encode(errors="replace").decode()[:40] for name in names]
        for name, draw in plots.items():
            figure, content = Figure((4, 3.6)), io.BytesIO()
            draw(figure.add_subplot(), short, truth, probabilities)
            figure.savefig(content, format="pdf", bbox_inches="tight")
            write_bytes(folder / f"{name}.pdf", content.getvalue())


def _fit(axes: Axes, n_classes: int, height: float | None = None) -> None:
    side = np.clip(0.2 * n_classes, 4, 0.16 * MOST_NAMED)
    axes.figure.set_size_inches(side, height or side)  # type: ignore[union-attr]


def _confusion(axes: Axes, names: list[str], truth: np.ndarray, chances: np.ndarray) -> None:
    count = len(names)
    bins, limits = min(count, MOST_DRAWN), (-0.5, count - 0.5)
    counts = np.histogram2d(truth, chances.argmax(1), bins, [limits, limits])[0]
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    image = axes.imshow(
        shares, "Blues", PowerNorm(0.5, 0, 1), extent=(*limits, *limits[::-1]), interpolation="none"
    )
    axes.figure.colorbar(image, label="Share of the true class", shrink=0.7)
    axes.set(xlabel="Predicted class", ylabel="True class")
    _fit(axes, count)
    if count <= MOST_NAMED:
        axes.set_xticks(range(count), names, rotation=90)
        axes.set_yticks(range(count), names)


def _per_class(axes: Axes, names: list[str], truth: np.ndarray, chances: np.ndarray) -> None:
    right, totals = per_class(truth, chances.argmax(1))
    order = np.argsort(-right / totals, kind="stable")
    axes.stairs(
        100 * (right / totals)[order], np.arange(len(order) + 1) - 0.5, fill=True, color=BLUE
    )
    axes.set(xlabel="Classes, best first", ylabel="Accuracy (%)", ylim=(0, 100), xmargin=0)
    _fit(axes, len(order), height=2.6)
    if len(order) <= MOST_NAMED:
        axes.set_xticks(range(len(order)), [names[c] for c in np.unique(truth)[order]], rotation=90)


def _reliability(axes: Axes, names: list[str], truth: np.ndarray, chances: np.ndarray) -> None:
    bins = reliability(truth, chances)
    axes.plot([0, 1], [0, 1], "--", color="grey", linewidth=1)
    sizes = 8 + 160 * np.sqrt(bins.images / len(truth))
    axes.scatter(bins.confidence, bins.accuracy, sizes, BLUE, clip_on=False)
    title = f"Calibration error {bins.expected_error:.3f} ({CALIBRATION_BINS} bins)"
    axes.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1), ylim=(0, 1), title=title)
