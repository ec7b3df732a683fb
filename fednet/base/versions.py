"""The versions of what results depend on."""

import platform
from contextlib import suppress
from importlib import metadata

import fednet

LIBRARIES = (
    "torch",
    "timm",
    "transformers",
    "openvino",
    "lightning",
    "scikit-learn",
    "numpy",
    "pillow",
)


def library_versions() -> dict[str, str]:
    versions = {"fednet": fednet.__version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
