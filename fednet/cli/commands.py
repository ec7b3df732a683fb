"""The commands that take ordinary arguments. Each returns its exit code, or None for 0."""

from pathlib import Path
from typing import Any

from fednet.base.errors import FEDNetError
from fednet.base.folders import user_path


def _file(typed: str | None, *suffixes: str) -> Path | None:
    return None if typed is None else _checked(typed, *suffixes)


def _checked(typed: str, *suffixes: str) -> Path:
    """An output file, checked before the work. A slip must not overwrite a photo."""
    path = user_path(typed)
    if path.is_dir() or (path.exists() and path.suffix.lower() not in suffixes):
        raise FEDNetError(f"{path} exists and is not a {suffixes[0]} file. Name another.")
    return path


def predict(model: str, images: list[str], output: str | None, **options: Any) -> int:
    from fednet.workflows.predict import predict

    return int(predict(user_path(model), images, output=_file(output, ".csv"), **options) > 0)


def index(
    images: list[str], index: str, method: str | None, remove: bool, device: str, **options: Any
) -> None:
    from fednet.retrieval.index import ImageIndex
    from fednet.workflows.search import update_index

    given = {name: value for name, value in options.items() if value is not None}
    update_index(ImageIndex(index, method, device=device, **given), images, remove=remove)


def search(
    index: str,
    queries: list[str],
    text: list[str],
    output: str | None,
    report: str | None,
    top: int,
    device: str,
) -> int:
    from fednet.retrieval.index import ImageIndex
    from fednet.workflows.search import search

    if not queries and not text:
        raise FEDNetError("Give images or folders to search for, or --text WORDS.")
    files = {"output": _file(output, ".csv"), "report": _file(report, ".html", ".htm")}
    return int(search(ImageIndex(index, device=device), queries, text, top=top, **files) > 0)


def score(index: str, top: int, output: str | None) -> None:
    from fednet.retrieval.index import ImageIndex
    from fednet.workflows.search import score_index

    score_index(ImageIndex(index, device="cpu"), top=top, output=_file(output, ".json"))


def audit(folder: str, output: str | None, ensemble: list[str] | None, device: str) -> None:
    from fednet.workflows.audit import audit

    results = user_path(output) if output else None
    if results and results.is_file():
        raise FEDNetError(f"{results} is a file; --output names a folder.")
    audit(user_path(folder), output=results, ensemble=ensemble or ["fast"], device=device)


def export(model: str, file: str) -> None:
    from fednet.workflows.export import export

    export(user_path(model), _checked(file, ".onnx"))
