"""Where downloads and caches live."""

import os
from pathlib import Path

import platformdirs


def user_path(path: str | os.PathLike[str]) -> Path:
    """An absolute path. A leading ~ means home, unless it names no user (`~backup`)."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def data_folder() -> Path:
    return user_path(os.environ.get("FEDNET_DATA") or platformdirs.user_data_dir("fednet"))


def cache_folder() -> Path:
    return user_path(os.environ.get("FEDNET_CACHE") or platformdirs.user_cache_dir("fednet"))
