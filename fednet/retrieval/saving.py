"""An index as a folder: index.json, and safetensors files. Nothing in it is a pickle."""

from dataclasses import asdict
from pathlib import Path

from fednet.base.arrays import map_arrays, save_arrays
from fednet.base.errors import FEDNetError, choose
from fednet.base.versioned import Draft, Format
from fednet.retrieval.histograms import TfIdf, WordCounts
from fednet.retrieval.method import Method
from fednet.retrieval.shards import Catalogue, Shard
from fednet.retrieval.tree import Tree
from fednet.retrieval.vectors import Colour, Deep

INDEX = Format("index", version=1)
METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Deep, WordCounts, TfIdf, Colour, Tree)
}


def write_index(method: Method, catalogue: Catalogue, draft: Draft) -> None:
    file = draft.new_file("index_arrays", "safetensors")
    save_arrays(file, method.arrays)
    draft.content = {
        "method": {"name": method.name, "options": asdict(method)} | method.describe(),
        "n_images": len(catalogue),
        "shards": [shard.file.name for shard in catalogue.shards],
        "arrays": file.name,
    }


def read_index(folder: Path) -> tuple[Method, Catalogue]:
    manifest = INDEX.read(folder)
    try:
        saved = manifest["method"]
        method = choose("method", saved["name"], METHODS)(**saved["options"])
        method.restore(saved, map_arrays(INDEX.file(folder, manifest["arrays"])))
        return method, Catalogue(Shard(INDEX.file(folder, name)) for name in manifest["shards"])
    except (KeyError, TypeError, ValueError, FileNotFoundError) as error:
        if INDEX.read(folder) != manifest:  # an update replaced the files meanwhile
            return read_index(folder)
        if isinstance(error, FEDNetError):
            raise
        raise FEDNetError(f"The index in {folder} is damaged ({error!r}).") from error
