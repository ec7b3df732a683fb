"""SUN397 (Xiao, Hays, Ehinger, Oliva and Torralba, 2010)."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from annotated_types import Interval

from fednet.base.errors import FEDNetError
from fednet.data.benchmark import Benchmark, find_lists
from fednet.data.download import Remote
from fednet.data.mirrors import Archive, HubParquet


@dataclass(kw_only=True)
class Sun397(Benchmark):
    name = "sun397"
    n_classes, n_images, n_train, n_test = 397, 108_754, 19_850, 19_850
    mirrors = (
        Archive(
            Remote(
                "https://vision.princeton.edu/projects/2010/SUN/SUN397.tar.gz",
                "SUN397.tar.gz",
                39_077_296_924,
                "md5:8ca2778205c41d23104230ba66911c7a",
            )
        ),
        HubParquet("1aurent/SUN397"),
        HubParquet("tanganke/sun397"),
    )
    partition: Annotated[int, Interval(ge=1, le=10)] | None
    lists: str | None

    def __post_init__(self) -> None:
        if self.partition and self.split == "seeded":
            raise FEDNetError("dataset.partition cannot go with a seeded split or other sizes.")

    def class_name(self, folder: str) -> str:
        """Classes sit under their initial: a/apartment_building/outdoor."""
        return re.sub(r"^[a-z]/", "", folder)

    def official_lists(self, root: Path) -> tuple[Path, Path] | None:
        number = self.partition or 1
        names = f"Training_{number:02}.txt", f"Testing_{number:02}.txt"
        lists = find_lists(names, root, self.lists)
        if self.partition and not lists:
            raise FEDNetError(
                f"dataset.partition={number} needs {names[0]} and {names[1]} from the official "
                f"Partitions.zip. Put them in {root}, or give dataset.lists=DIR."
            )
        return lists
