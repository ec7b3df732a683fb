"""The peer: what people write without FEDNet. Eager timm, a DataLoader and scikit-learn.

It uses the `fast` preset's weights and input sizes, and the batch size that is fastest for it.
    python benchmarks/plain_script.py train FOLDER_WITH_TRAIN_AND_TEST MODEL_FILE
    python benchmarks/plain_script.py predict MODEL_FILE IMAGE...
"""

import pickle
import sys
from collections import Counter
from pathlib import Path

import timm
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.datasets.folder import default_loader

FAST = {
    "vit_small_patch14_dinov2.lvd142m": 126,
    "densenet121.ra_in1k": 224,
    "resnet50.a1_in1k": 224,
}
SIGLIP = "google/siglip-base-patch16-224"
BATCH_SIZE = 4


def load(name: str, size: int):
    """A function from a batch to features, and the transform that goes with it."""
    if name == SIGLIP:
        from transformers import SiglipVisionModel

        model, mean, std = SiglipVisionModel.from_pretrained(name), 0.5, 0.5
        model.register_forward_hook(lambda _, __, output: output.pooler_output)
    else:
        options = {"img_size": size} if name.startswith("vit") else {}
        model = timm.create_model(name, pretrained=True, num_classes=0, **options)
        mean, std = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    resize = transforms.Resize((size, size), transforms.InterpolationMode.BICUBIC)
    steps = [resize, transforms.ToTensor(), transforms.Normalize(mean, std)]
    return model.eval(), transforms.Compose(steps)


@torch.inference_mode()
def features(model, images, batch_size=BATCH_SIZE, device="cpu", workers=1):
    loader = DataLoader(images, batch_size, num_workers=workers, pin_memory=device != "cpu")
    return torch.cat([model(batch.to(device)) for batch, _ in loader]).cpu().numpy()


def train(root: Path, saved: Path, *networks: str) -> None:
    """Networks are name@size; by default, those of `fast`."""
    total, members = 0, []
    for network in networks or [f"{name}@{size}" for name, size in FAST.items()]:
        name, size = network.split("@")
        model, transform = load(name, int(size))
        train, test = (ImageFolder(Path(root, part), transform) for part in ("train", "test"))
        folds = min(5, *Counter(train.targets).values())
        svm = CalibratedClassifierCV(SVC(C=10), cv=folds, ensemble=False)
        classifier = make_pipeline(StandardScaler(with_std=False), Normalizer(), svm)
        classifier.fit(features(model, train), train.targets)
        total += classifier.predict_proba(features(model, test))
        members.append((name, int(size), classifier))
    Path(saved).write_bytes(pickle.dumps(members))
    print(f"plain script: {100 * balanced_accuracy_score(test.targets, total.argmax(1)):.2f}")


def predict(saved: Path, *paths: str) -> None:
    members = pickle.loads(Path(saved).read_bytes())
    networks = [load(name, size) for name, size, _ in members]
    rows = [[] for _ in members]
    with torch.inference_mode():
        for start in range(0, len(paths), BATCH_SIZE):
            pictures = [default_loader(path) for path in paths[start : start + BATCH_SIZE]]
            for found, (model, transform) in zip(rows, networks):
                found += model(torch.stack([transform(picture) for picture in pictures])).tolist()
    print(sum(member[2].predict_proba(found) for member, found in zip(members, rows)).argmax(1))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
