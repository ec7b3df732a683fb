"""The one list reader: CSV files of path and label, and benchmarks' lists of paths."""

import csv
import io
import re
from pathlib import Path, PurePosixPath

from fednet.base.errors import FEDNetError
from fednet.base.folders import user_path
from fednet.data.images import SUFFIXES
from fednet.data.layout import TEST_NAMES, TRAIN_NAMES, Listing, clean_label

_HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "imagename", "photo"),
    "label": ("label", "class", "classname", "category", "scene"),
    "split": ("split", "set", "subset"),
}
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_Rows = list[tuple[int, list[str]]]  # line number and cells


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise FEDNetError(f"{file} is not UTF-8 text. Save it as “CSV UTF-8”.") from None
    except OSError as error:
        raise FEDNetError(f"Cannot read {file}: {error.strerror}.") from None


def read_path_list(file: Path) -> list[PurePosixPath]:
    """One relative path a line, as in the official SUN397 and MIT67 lists."""
    lines = (line.strip().replace("\\", "/").lstrip("/") for line in _text(file).splitlines())
    return [PurePosixPath(line) for line in lines if line]


def read_csv(file: Path, root: Path) -> Listing:
    """Read columns `path`, `label` and optionally `split`. Relative paths start at `root`."""
    columns, header, rows = _table(file)
    listing = Listing([])
    seen: dict[Path, tuple[int, str, str]] = {}
    for line, cells in rows:
        where = f"{file}, line {line}"
        if cells == header:
            continue
        if any(cells[len(header) :]):
            raise FEDNetError(f"{where}: more cells than columns. Quote text with a separator.")
        row = {name: cells[at] if at < len(cells) else "" for name, at in columns.items()}
        if missing := [name for name, value in row.items() if not value]:
            raise FEDNetError(f"{where}: the {missing[0]} is empty in {cells}.")
        if any("\n" in value for value in row.values()):
            raise FEDNetError(f"{where}: a cell runs over several lines. Close its quote.")
        label, split = clean_label(row["label"]), row.get("split", "train").lower()
        if split not in TRAIN_NAMES + TEST_NAMES:
            raise FEDNetError(f"{where}: unknown split {row['split']!r}. Valid: train, val, test.")
        path = _locate(row["path"], root)
        first = seen.setdefault(path, (line, label, split))
        if first[1] != label:
            raise FEDNetError(f"{where}: {path.name} is {first[1]!r} on line {first[0]}.")
        if first[0] == line or first[2] != split:
            (listing.train if split in TRAIN_NAMES else listing.test).append((path, label))
    if any(split.startswith("test") for *_, split in seen.values()):  # as for folders
        listing.test = [entry for entry in listing.test if not seen[entry[0]][2].startswith("val")]
    if not seen:
        raise FEDNetError(f"{file} lists no images.")
    if not any(path.exists() for path in seen):
        raise FEDNetError(
            f"No image listed in {file} exists; the first would be {next(iter(seen))}. "
            "Give the list as dataset.file, and the folder its paths start from as dataset.root."
        )
    return listing if listing.train else Listing(listing.test)


def _locate(typed: str, root: Path) -> Path:
    spellings = [root / typed, root / user_path(typed) if typed[0] == "~" else None]
    portable = root / typed.replace("\\", "/")
    return user_path(next((p for p in spellings if p and p.exists()), portable))


def _table(file: Path) -> tuple[dict[str, int], list[str], _Rows]:
    """Column positions, the header and the rows below it, by whichever separator shows them."""
    text = _text(file)
    tables = [_rows(file, text, delimiter) for delimiter in _DELIMITERS]
    for rows in tables:
        for position, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
            if columns := _columns(file, cells):
                return columns, cells, rows[position + 1 :]
    for rows in tables:
        first = rows[0][1] if rows else []
        if len(first) == 2 and Path(first[0]).suffix.lower() in SUFFIXES:
            return {"path": 0, "label": 1}, ["path", "label"], rows
    raise FEDNetError(f"{file} needs a header row with the columns path and label.")


def _rows(file: Path, text: str, delimiter: str) -> _Rows:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise FEDNetError(f"{file}, line {reader.line_num}: {error}.") from None
    return [(line, cells) for line, cells in rows if any(cells)]


def _columns(file: Path, cells: list[str]) -> dict[str, int] | None:
    headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    matches = {
        column: next((name for name in names if name in headings), None)
        for column, names in _HEADINGS.items()
    }
    if not (matches["path"] and matches["label"]):
        return None
    if twice := [name for name in matches.values() if name and headings.count(name) > 1]:
        raise FEDNetError(f"{file} has two columns called {twice[0]}.")
    return {column: headings.index(name) for column, name in matches.items() if name}
