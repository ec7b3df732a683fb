"""What an audit looks at, and what it reports."""

from dataclasses import dataclass
from typing import NamedTuple

from fednet.data.samples import Sample


class Audited(NamedTuple):
    sample: Sample
    label: str  # empty outside the class folders
    split: str  # train or test, or empty where none is given


@dataclass(frozen=True)
class Finding:
    kind: str
    detail: str
    image: Audited | None = None
    other: Audited | None = None  # the image that it is a copy of
    label: str = ""  # the class concerned, or the label suggested
    score: float | None = None


# Kind → heading and meaning, in the order of the report.
KINDS = {
    "unreadable": ("Unreadable files", "Training leaves these out."),
    "leak": ("Leaks", "Test images with a copy among the training images, which flatter a model."),
    "duplicate": ("Exact duplicates", "Files with the same bytes as another."),
    "near_duplicate": ("Near duplicates", "The same picture, resized, re-encoded or retouched."),
    "thin_class": ("Thin classes", "Classes with too few training images to learn or check well."),
    "wrong_label": (
        "Likely wrong labels",
        "An ensemble that did not train on these images gives them another label. Surest first.",
    ),
}
