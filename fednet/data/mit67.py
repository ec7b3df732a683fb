"""MIT Indoor 67 (Quattoni and Torralba, 2009)."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from fednet.base.progress import log
from fednet.data.benchmark import Benchmark, find_lists
from fednet.data.download import DownloadError, Remote, download
from fednet.data.mirrors import Archive

_LISTS = ("TrainImages.txt", "TestImages.txt")
_IMAGES = "http://groups.csail.mit.edu/vision/LabelMe/NewImages/indoorCVPR_09.tar"


@dataclass(kw_only=True)
class Mit67(Benchmark):
    name = "mit67"
    n_classes, n_images, n_train, n_test = 67, 15_620, 5360, 1340
    mirrors = tuple(
        Archive(Remote(prefix + _IMAGES, "indoorCVPR_09.tar", 2_592_010_240))
        for prefix in ("", "https://web.archive.org/web/20210422054918id_/")
    )
    lists_url: ClassVar[str] = "https://web.mit.edu/torralba/www/"
    lists: str | None

    def default_root(self) -> Path:
        root = super().default_root()
        if self.split == "auto" and not self.lists:
            try:
                for name in _LISTS:
                    download(Remote(self.lists_url + name, name), root.parent)
            except DownloadError as error:
                log.warning(f"{error}\nWithout the official lists, the split is drawn by seed.")
        return root

    def official_lists(self, root: Path) -> tuple[Path, Path] | None:
        return find_lists(_LISTS, root, self.lists)
