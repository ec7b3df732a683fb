"""Results kept between runs, so that a sweep fits nothing twice."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from fednet.base.arrays import Arrays, load_arrays, save_arrays
from fednet.base.atomic import write_json
from fednet.base.folders import cache_folder
from fednet.base.hashing import fingerprint

MAX_BYTES = 4 * 2**30


@cache
def code_version(*packages: str) -> str:
    """Changes with the source of these parts of FEDNet, so that edited code refits."""
    root = Path(str(sys.modules["fednet"].__file__)).parent
    files = [file for package in packages for file in sorted((root / package).glob("*.py"))]
    return fingerprint([file.read_text("utf-8") for file in files])


def remembered(key: Any, fit: Callable[[], Arrays]) -> Arrays:
    """What `fit` gave for this key before, if that is still kept; otherwise call it."""
    path = cache_folder() / "fits" / f"{fingerprint(key)}.safetensors"
    with suppress(FileNotFoundError):
        arrays = load_arrays(path)
        with suppress(PermissionError):
            path.touch()
        return arrays
    arrays = fit()
    save_arrays(path, arrays)
    _drop_least_recent(path.parent)
    return arrays


def noted(key: Any, find: Callable[[], Any]) -> Any:
    """As `remembered`, for a small JSON value, which is kept for good."""
    path = cache_folder() / "cards" / f"{fingerprint(key)}.json"
    if not path.exists():
        write_json(path, find())
    return json.loads(path.read_bytes())


def _drop_least_recent(folder: Path) -> None:
    with suppress(FileNotFoundError):  # another run is tidying up too
        statuses = {path: path.stat() for path in folder.glob("*.safetensors")}
        kept = 0
        for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime):
            kept += statuses[path].st_size
            if kept > MAX_BYTES:
                path.unlink()
