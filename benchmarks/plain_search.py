"""Peers for similar-image search: OpenCV or eager torch for the vectors, and faiss for the index.

python benchmarks/plain_search.py index|search deep|color|bow INDEX_FILE IMAGE...
"""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import faiss
import numpy as np


def color(paths, _):
    def histogram(path):
        return cv2.calcHist([cv2.imread(path)], [0, 1, 2], None, [8] * 3, [0, 256] * 3).ravel()

    with ThreadPoolExecutor() as pool:
        return np.sqrt(list(pool.map(histogram, paths))), None


def bow(paths, centres):
    def describe(path):
        grey = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
        scale = min(1, 512 / max(grey.shape))
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return cv2.SIFT_create(1000).detectAndCompute(grey, None)[1]

    with ThreadPoolExecutor() as pool:
        found = list(pool.map(describe, paths))
    if centres is None:
        means = faiss.Kmeans(128, 1000, niter=15, max_points_per_centroid=100)
        means.train(np.concatenate(found))
        centres = means.centroids
    words = [faiss.knn(rows, centres, 1)[1].ravel() for rows in found]
    return np.array([np.bincount(row, minlength=1000) for row in words], np.float32), centres


def deep(paths, _):
    import torch
    from plain_script import BATCH_SIZE, SIGLIP, default_loader, load

    networks, rows = [load("vit_small_patch14_dinov2.lvd142m", 126), load(SIGLIP, 224)], []
    with torch.inference_mode():
        for start in range(0, len(paths), BATCH_SIZE):
            pictures = [default_loader(path) for path in paths[start : start + BATCH_SIZE]]
            found = [model(torch.stack(list(map(fit, pictures)))) for model, fit in networks]
            rows.append(torch.cat([torch.nn.functional.normalize(part) for part in found], 1))
    return torch.cat(rows).numpy(), None


def main(action: str, method: str, file: str, *paths: str) -> None:
    index, state = pickle.loads(Path(file).read_bytes()) if action == "search" else (None, None)
    vectors, state = globals()[method](paths, state)
    faiss.normalize_L2(vectors)
    if action == "search":
        print(index.search(vectors, 10))
    else:
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        Path(file).write_bytes(pickle.dumps((index, state)))


if __name__ == "__main__":
    main(*sys.argv[1:])
