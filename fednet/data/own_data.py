"""Data sets that need no download: a user's folder or CSV file, and the demo."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fednet.base.atomic import replacing
from fednet.base.errors import FEDNetError
from fednet.base.folders import data_folder, user_path
from fednet.data.dataset import DataSource
from fednet.data.layout import Listing, read_layout
from fednet.data.lists import read_csv

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
DEMO_PER_CLASS = 30


class Folder(DataSource):
    name = "folder"
    needs_location = True

    def listing(self, root: Path) -> Listing:
        return read_layout(root)


@dataclass(kw_only=True)
class CsvList(DataSource):
    name = "csv"
    needs_location = True
    file: str | None

    @property
    def is_located(self) -> bool:
        return bool(self.root or self.file)

    def default_root(self) -> Path:
        return user_path(str(self.file))

    def listing(self, root: Path) -> Listing:
        if not root.is_dir():
            return read_csv(root, root.parent)
        files = [user_path(self.file)] if self.file else sorted(root.glob("[!.]*.[cC][sS][vV]"))
        if len(files) != 1:
            raise FEDNetError(
                f"{root} has {len(files)} CSV files; name one with dataset.file=FILE."
            )
        return read_csv(files[0], root)


class Demo(Folder):
    """Handwritten digits (Alpaydin and Kaynak, UCI), as shipped with scikit-learn."""

    name = "demo"
    needs_location = False

    def default_root(self) -> Path:
        from filelock import FileLock

        root = data_folder() / "demo"
        root.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(root.with_suffix(".lock")):
            if not root.is_dir():
                with replacing(root) as partial:
                    _write_digits(partial)
        return root


def _write_digits(folder: Path) -> None:
    from sklearn.datasets import load_digits

    digits = load_digits()
    for digit, name in enumerate(DIGITS):
        (folder / name).mkdir(parents=True)
        for row in np.flatnonzero(digits.target == digit)[:DEMO_PER_CLASS]:
            ink = np.rint(255 - digits.images[row] * 255 / 16).astype(np.uint8)
            Image.fromarray(ink).save(folder / name / f"{row:04}.png")
