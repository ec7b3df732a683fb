"""Time the two slow scikit-learn baselines at SUN397's size, once, and keep the figures."""

import json
import time
from pathlib import Path

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from synthetic import scene_like_features

RECORD = Path("outputs/benchmarks/classifier_baselines.json")
BASELINES = {
    # C=3 was best of 1, 3 and 10 by cross-validation on 30 of the training classes.
    # Three folds, as FEDNet takes at this size, are quicker than the default five.
    "svm": CalibratedClassifierCV(SVC(C=3), method="temperature", cv=3, ensemble=False),
    "dt": DecisionTreeClassifier(random_state=0),
}


def time_estimator(estimator, train: tuple, test: tuple) -> dict:
    start = time.perf_counter()
    estimator.fit(*train)
    # In blocks: SVC keeps a value for each of 78,606 pairs of classes, 12 GB for all rows at once.
    blocks = np.array_split(test[0], 10)
    predicted = np.concatenate([estimator.predict_proba(rows).argmax(axis=1) for rows in blocks])
    return {"seconds": time.perf_counter() - start, "accuracy": (predicted == test[1]).mean()}


def slow_baselines() -> dict:
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for name in [name for name in BASELINES if name not in record]:
        data = scene_like_features(50, seed=0), scene_like_features(50, seed=1)
        record[name] = time_estimator(BASELINES[name], *data)
        RECORD.parent.mkdir(parents=True, exist_ok=True)
        RECORD.write_text(json.dumps(record))
    return record


if __name__ == "__main__":
    print(slow_baselines())
