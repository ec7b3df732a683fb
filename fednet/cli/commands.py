"""The commands that take ordinary arguments. Each returns its exit code."""

from pathlib import Path
from typing import Any

from fednet.base.errors import FEDNetError
from fednet.base.folders import user_path


def _file(typed: str | None, *suffixes: str) -> Path | None:
    """An output file, checked before the work. A slip must not overwrite a photo."""
    if typed is None:
        return None
    path = user_path(typed)
    if path.is_dir() or (path.exists() and path.suffix.lower() not in suffixes):
        raise FEDNetError(f"{path} exists and is not a {suffixes[0]} file. Name another.")
    return path


def predict(model: str, images: list[str], output: str | None, **options: Any) -> int:
    from fednet.workflows.predict import predict

    return int(predict(user_path(model), images, output=_file(output, ".csv"), **options) > 0)
