"""Data sets by name."""

from fednet.base.errors import choose
from fednet.base.options import Spec, configure, expand, presets
from fednet.data.dataset import DataSource
from fednet.data.mit67 import Mit67
from fednet.data.own_data import CsvList, Demo, Folder
from fednet.data.scene15 import Scene15
from fednet.data.sun397 import Sun397

SOURCES: dict[str, type[DataSource]] = {
    source.name: source for source in (Demo, Scene15, Mit67, Sun397, Folder, CsvList)
}
_SIZES = ("test_fraction", "train_per_class", "test_per_class")


def data_source(spec: Spec) -> DataSource:
    name, options = expand("dataset", spec)
    kind, preset = choose("dataset", name, SOURCES), presets("dataset")[name]
    # Asking for other sizes asks for a drawn split, and a share that is asked for beats a count.
    changed = {size for size in _SIZES if options[size] != preset[size]}
    if changed:
        options["split"] = "seeded"
    if changed == {"test_fraction"}:
        options |= {"train_per_class": None, "test_per_class": None}
    return configure(kind, options, "dataset.")
