"""The audit's peer: cleanlab on one backbone's features.

python benchmarks/plain_audit.py FOLDER SUSPECTS.txt
"""

import sys
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from plain_script import features, load
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize
from torchvision.datasets import ImageFolder

if __name__ == "__main__":
    model, transform = load("vit_small_patch14_dinov2.lvd142m", 126)
    images = ImageFolder(sys.argv[1], transform)
    rows, labels = normalize(features(model, images)), np.array(images.targets)
    chances = cross_val_predict(LogisticRegression(C=10), rows, labels, method="predict_proba")
    worst_first = np.argsort(get_label_quality_scores(labels, chances))
    Path(sys.argv[2]).write_text("\n".join(images.samples[at][0] for at in worst_first))
