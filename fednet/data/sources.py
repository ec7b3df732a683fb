"""Data sets by name."""

from fednet.base.errors import choose
from fednet.base.options import Spec, configure, expand
from fednet.data.dataset import DataSource
from fednet.data.mit67 import Mit67
from fednet.data.own_data import CsvList, Demo, Folder
from fednet.data.scene15 import Scene15
from fednet.data.sun397 import Sun397

SOURCES: dict[str, type[DataSource]] = {
    source.name: source for source in (Demo, Scene15, Mit67, Sun397, Folder, CsvList)
}


def data_source(spec: Spec) -> DataSource:
    name, options = expand("dataset", spec)
    return configure(choose("dataset", name, SOURCES), options, "dataset.")
