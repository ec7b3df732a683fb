"""Reading labels, and any given split, from the way that folders are arranged."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from fednet.base.errors import FEDNetError, some
from fednet.base.progress import log
from fednet.data.scan import find_files

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing", "val", "valid", "validation")

Entry = tuple[Path, str]  # a file and its label
_Tree = dict[Path, tuple[str, ...]]  # a file and the folders that lead to it


@dataclass
class Listing:
    """Labelled files. With no given split, all of them are in `train`."""

    train: list[Entry]
    test: list[Entry] = field(default_factory=list)


def clean_label(label: str) -> str:
    """One spelling for what looks the same: macOS splits accents, and web pages harden spaces."""
    return unicodedata.normalize("NFC", label).replace("\xa0", " ").strip("\0")


def read_layout(root: Path) -> Listing:
    depth = len(root.parts)
    tree = {path: path.parts[depth:-1] for path in find_files(root)}
    if not any(tree.values()):
        found = f"{len(tree)} images, but none in a class folder" if tree else "no images"
        raise FEDNetError(f"{root} has {found}. Expected {root / '<class>' / '<image>'}.")
    tree = _unwrap(tree)
    branches = {name: _below(tree, name) for name in _top(tree) if _is_split_name(name)}
    splits = {name.lower(): branch for name, branch in branches.items()}
    train = next((splits[name] for name in TRAIN_NAMES if any(splits.get(name, {}).values())), None)
    # A lone "train" among other folders is a class, as beside "bus" and "tram".
    if train is None or not any(name in splits for name in TEST_NAMES):
        return Listing(_entries(tree))
    test = next((splits[name] for name in TEST_NAMES if any(splits.get(name, {}).values())), {})
    unused = {
        folders[0] for p, folders in tree.items() if folders and not (p in train or p in test)
    }
    if unused:
        log.warning(f"Not used, being neither the training nor the test folder: {some(unused)}.")
    return Listing(_entries(train), _entries(test))


def _is_split_name(name: str) -> bool:
    return name.lower() in TRAIN_NAMES + TEST_NAMES


def _top(tree: _Tree) -> list[str]:
    return sorted({folders[0] for folders in tree.values() if folders})


def _below(tree: _Tree, name: str) -> _Tree:
    return {path: folders[1:] for path, folders in tree.items() if folders[:1] == (name,)}


def _unwrap(tree: _Tree) -> _Tree:
    """Step through folders that only wrap the data; images beside them lose any label."""
    while len(_top(tree)) == 1 and any(len(folders) > 1 for folders in tree.values()):
        tree = {path: folders[1:] for path, folders in tree.items()}
    return tree


def _entries(tree: _Tree) -> list[Entry]:
    if loose := [path for path, folders in tree.items() if not folders]:
        log.warning(f"Left out {len(loose)} images that are in no class folder: {some(loose, 3)}.")
    return [(path, clean_label("/".join(folders))) for path, folders in tree.items() if folders]
