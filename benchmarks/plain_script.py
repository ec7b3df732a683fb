"""The peer: what people write without FEDNet. Eager timm, a DataLoader and scikit-learn.

It uses the `fast` preset's weights and input sizes, and the batch size that is fastest for it.
    python benchmarks/plain_script.py FOLDER_WITH_TRAIN_AND_TEST
"""

import sys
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


def main(root: Path) -> None:
    total = 0
    for name, size in FAST.items():
        model, transform = load(name, size)
        train, test = (ImageFolder(root / part, transform) for part in ("train", "test"))
        svm = CalibratedClassifierCV(SVC(C=10), ensemble=False)
        classifier = make_pipeline(StandardScaler(with_std=False), Normalizer(), svm)
        classifier.fit(features(model, train), train.targets)
        total += classifier.predict_proba(features(model, test))
    print(f"plain script: {100 * balanced_accuracy_score(test.targets, total.argmax(1)):.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
