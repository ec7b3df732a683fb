"""The parts of speed.py that index and search."""

from functools import partial
from pathlib import Path

import harness
import inputs
import numpy as np
from covers import QUERIES, REFERENCES, right
from harness import DATA, QUIET, Run, cache_at, compare, fednet, peer, python, seconds, target

from fednet import ImageIndex
from fednet.base.arrays import unit
from fednet.base.devices import cpu_count
from fednet.retrieval.saving import INDEX, write_index
from fednet.retrieval.shards import Catalogue, text_column
from fednet.retrieval.vectors import Colour

SEARCH = "import sys, fednet; fednet.ImageIndex(sys.argv[1]).search_many(sys.argv[2:])"
ADD = "import sys, fednet; fednet.ImageIndex(*sys.argv[1:3]).add(sys.argv[3:])"
FAISS = """
import faiss, plain_search, sys
index = faiss.read_index(sys.argv[1], faiss.IO_FLAG_MMAP_IFC)
index.search(plain_search.color(sys.argv[2:], None)[0], 10)
"""
WAYS = "command", "Python"
MOST_COLMAP_WORDS = 16_384  # its flat k-means would otherwise take most of its time


def _index(way: str, folder: Path, method: str, paths: list[Path]) -> Run:
    if way == "Python":
        return python("-c", ADD, folder, method, *paths)
    return fednet("index", *paths, "--index", folder, "--method", method)


def _search(way: str, folder: Path, queries: list[Path]) -> Run:
    start = ["-c", SEARCH] if way == "Python" else ["-m", "fednet", "search"]
    return python(*start, folder, *queries, **QUIET)


def similar(folder: Path) -> None:
    large = inputs.thirty(folder / "thirty-4000", (4000, 3000))
    many = sorted((DATA / "sun8").glob("*/*.jpg"))
    for method, name, paths in [
        ("deep", "30 12-megapixel photos", large),
        ("color", "30 12-megapixel photos", large),
        ("color", "1,491 small photos", many),
        ("bow", "1,491 small photos", many),
    ]:
        with harness.scratch() as own:
            indexing = peer("search", "index", method, own / "peer", *paths)
            searching = peer("search", "search", method, own / "peer", QUERIES[0], **QUIET)
            for way in WAYS:
                with cache_at(own / way):
                    for state in ("cold", "warm"):
                        ours = _index(way, own / f"{way}-{state}", method, paths)
                        compare(f"Index {name} by `{method}`, {way}, {state}", ours, indexing)
                    ours = _search(way, own / f"{way}-warm", QUERIES[:1])
                    compare(f"Search {name} by `{method}` for one photo, {way}", ours, searching)


def _each(search, queries) -> tuple[Run, list]:
    """The mean time from file to answer, one query at a time."""
    search(queries[0])
    took, answers = seconds(lambda: [search(query) for query in queries])
    return Run(took / len(queries)), answers


def covers(folder: Path) -> None:
    from plain_covers import Colmap, Exhaustive

    others = [DATA / name for name in ("scene15", "sun8", "corel1k")]
    per_query = []
    for paths in (REFERENCES, REFERENCES + others):
        with harness.scratch() as own, cache_at(own / "cache"):
            built = {"command": _index("command", own / "index", "tree", paths)}
            with cache_at(own / "another cache"):
                built["Python"] = _index("Python", own / "another index", "tree", paths)
            index = ImageIndex(own / "index")
            size = sum(file.stat().st_size for file in index.folder.iterdir()) / 1e6
            name, words = f"{len(index):,} images", index._method.vocabulary.size
            print(f"{name}: {words:,} words, {size:.0f} MB")
            ours, _ = _each(index.search, QUERIES[50:])
            per_query.append(ours.seconds)
            target(f"right among {name}", right(name, index).mean(), at_least=0.99)
            print("one query by the command:", fednet("search", index.folder, QUERIES[0], **QUIET))
            if paths is REFERENCES:
                theirs, answers = _each(Exhaustive(REFERENCES).search, QUERIES[50:])
                print(
                    "exhaustive right:",
                    sum(a.name == q.name for a, q in zip(answers, QUERIES[50:])),
                )
                compare(f"A `tree` query among {name}, beside exhaustive matching", ours, theirs, 4)
            words = min(words, MOST_COLMAP_WORDS)
            took, colmap = seconds(partial(Colmap, index.paths, words, 8 * words, cpu_count()))
            for way, run in built.items():
                compare(f"Index {name} by `tree`, {way}, cold, beside COLMAP", run, Run(took))
            theirs, _ = _each(colmap.search, QUERIES[50:])
            compare(f"A `tree` query among {name}, beside COLMAP", ours, theirs)
    target("query time with distractors, as a multiple", per_query[1] / per_query[0], at_most=1.5)


def write_million(folder: str) -> None:
    """Random vectors in a `color` index, so that encoding a query takes next to no time."""
    import faiss

    method, flat, rng = Colour(), faiss.IndexFlatIP(512), np.random.default_rng(0)
    method.fitted = method.new_encoders()

    def entries():
        for block in range(100):
            vectors = unit(rng.random((10_000, 512), np.float32))
            flat.add(vectors)
            for at, vector in enumerate(vectors[:, None]):
                path, digest = text_column(f"/photos/{block}/{at}.jpg"), text_column(64 * "0")
                yield {"vector": vector, "path": path, "digest": digest}

    with INDEX.writing(Path(folder)) as draft:
        write_index(method, Catalogue().changed((), entries(), draft)[0], draft)
    faiss.write_index(flat, f"{folder}.faiss")


def million(_: Path) -> None:
    with harness.scratch() as own, cache_at(own / "cache"):
        python(
            "-c",
            f"import speed_search as s; s.write_million({str(own / 'index')!r})",
            cwd=Path(__file__).parent,
        )
        took, index = seconds(lambda: ImageIndex(own / "index"))
        print(f"opening: {took:.3f} s; a query when open: {_each(index.search, QUERIES[:10])[0]}")
        for count in (1, 100):
            theirs = python(
                "-c", FAISS, own / "index.faiss", *QUERIES[:count], cwd=Path(__file__).parent
            )
            for way in WAYS:
                with harness.scratch() as cache, cache_at(cache):
                    ours = _search(way, own / "index", QUERIES[:count])
                compare(f"Search a million 512-d vectors with {count}, {way}", ours, theirs)
        print("adding one image:", fednet("index", QUERIES[0], "--index", own / "index"))
