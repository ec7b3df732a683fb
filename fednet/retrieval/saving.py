"""An index as a folder: index.json, and safetensors files. Nothing in it is a pickle."""

from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name

from fednet.base.arrays import map_arrays, save_arrays
from fednet.base.errors import FEDNetError, choose
from fednet.base.versioned import Draft, Format
from fednet.retrieval.method import Method
from fednet.retrieval.shards import Catalogue, Shard

INDEX = Format("index", version=1)
METHODS = {
    "deep": "vectors:Deep",
    "bow": "histograms:WordCounts",
    "tfidf": "histograms:TfIdf",
    "color": "vectors:Colour",
    "tree": "tree:Tree",
}


def method_named(name: str) -> type[Method]:
    """Only this one is imported: imports are most of a small search's time."""
    return resolve_name(f"fednet.retrieval.{choose('method', name, METHODS)}")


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
        method = method_named(saved["name"])(**saved["options"])
        method.restore(saved, map_arrays(INDEX.file(folder, manifest["arrays"])))
        return method, Catalogue(Shard(INDEX.file(folder, name)) for name in manifest["shards"])
    except (KeyError, TypeError, ValueError, FileNotFoundError) as error:
        if INDEX.read(folder) != manifest:  # an update replaced the files meanwhile
            return read_index(folder)
        if isinstance(error, FEDNetError):
            raise
        raise FEDNetError(f"The index in {folder} is damaged ({error!r}).") from error
