"""Scene15 (Lazebnik, Schmid and Ponce; Fei-Fei and Perona; Oliva and Torralba)."""

import re

from fednet.data.benchmark import Benchmark
from fednet.data.download import Remote
from fednet.data.mirrors import Archive

CLASSES = (
    *("Bedroom", "Coast", "Forest", "Highway", "Industrial", "InsideCity", "Kitchen"),
    *("LivingRoom", "Mountain", "Office", "OpenCountry", "Store", "Street", "Suburb"),
    "TallBuilding",
)
_BY_SPELLING = {name.lower(): name for name in CLASSES}
_PROJECT = "Scene-Recognition-with-Bag-of-Words"
_COMMIT = "1bbc11cd060f792b54b86baa8a5f7483133b9f2c"
_ORIGINAL = "http://www-cvr.ai.uiuc.edu/ponce_grp/data/scene_categories/scene_categories.zip"
_ORIGINAL_MD5 = "md5:58828019197b2ad0a7efb472e7a85c2a"


class Scene15(Benchmark):
    name = "scene15"
    n_classes, n_images, n_train, n_test = 15, 4485, 1500, 2985
    mirrors = (
        Archive(
            Remote(
                f"https://github.com/lionelmessi6410/{_PROJECT}/archive/{_COMMIT}.zip",
                f"{_PROJECT}-{_COMMIT}.zip",
            ),
            inner=f"{_PROJECT}-{_COMMIT}/data",
        ),
        *(
            Archive(Remote(prefix + _ORIGINAL, "scene_categories.zip", checksum=_ORIGINAL_MD5))
            for prefix in ("https://web.archive.org/web/20070829035029/", "")
        ),
    )

    def class_name(self, folder: str) -> str:
        """The original folders carry their source: MITcoast, CALsuburb, PARoffice."""
        spelling = re.sub(r"^(mit|cal|par)|[\W_]", "", folder.lower())
        return _BY_SPELLING.get(spelling, folder)
