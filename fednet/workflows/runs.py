"""Where runs are saved, and finding the newest model for some data."""

from collections.abc import Callable
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from fednet.base.atomic import write_text
from fednet.base.errors import FEDNetError
from fednet.base.folders import data_folder, user_path
from fednet.base.hashing import fingerprint
from fednet.ensemble.saving import MODEL


def new_folder(parent: str | Path) -> Path:
    """A folder named by the time, which no other run can take."""
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    for attempt in count():
        folder = user_path(parent) / (f"{stamp}_{attempt}" if attempt else stamp)
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        return folder
    raise AssertionError


def register(folder: Path) -> None:
    """Note where a model is, so that `evaluate` finds it from any working directory."""
    write_text(data_folder() / "models" / f"{fingerprint(str(folder))}.txt", str(folder))


def newest_model(matches: Callable[[dict[str, Any]], bool]) -> Path | None:
    """The newest model whose record of its data `matches`, sweeps excluded."""
    notes = (data_folder() / "models").glob("*.txt")
    folders = {Path(note.read_text("utf-8", "surrogateescape")) for note in notes}
    folders |= set(user_path("outputs").glob("*/*/"))
    saved = [folder for folder in folders if MODEL.manifest(folder).is_file()]
    for folder in sorted(saved, key=lambda folder: -MODEL.manifest(folder).stat().st_mtime_ns):
        try:
            data = MODEL.read(folder)["record"].get("data")
        except FEDNetError:
            continue
        if data and not data["sweep"] and matches(data):
            return folder
    return None
