"""The other peer: ResNet-50 fine-tuned with timm, five epochs at 224 px, as tutorials do it.

python benchmarks/plain_finetune.py FOLDER_WITH_TRAIN_AND_TEST RESULTS.json
"""

import json
import sys
import time
from pathlib import Path

import timm
import torch
from sklearn.metrics import balanced_accuracy_score
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

EPOCHS, BATCH_SIZE = 5, 8  # small batches are the fastest on a CPU, and give more steps


def main(root: Path, results: Path) -> None:
    start = time.perf_counter()
    torch.manual_seed(0)
    augment = timm.data.create_transform(224, is_training=True, scale=(0.5, 1), color_jitter=None)
    train = ImageFolder(root / "train", augment)
    model = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=len(train.classes))
    model = model.to(memory_format=torch.channels_last)
    loader = DataLoader(train, BATCH_SIZE, shuffle=True, num_workers=1, drop_last=True)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-4, EPOCHS * len(loader))
    for epoch in range(EPOCHS):
        for images, labels in loader:
            scores = model(images.to(memory_format=torch.channels_last))
            torch.nn.functional.cross_entropy(scores, labels).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        print(f"epoch {epoch + 1}: {time.perf_counter() - start:.0f} s", flush=True)
    trained = time.perf_counter() - start

    test = ImageFolder(root / "test", timm.data.create_transform(224, crop_pct=1.0))
    with torch.inference_mode():
        batches = DataLoader(test, 4, num_workers=1)
        scores = [model.eval()(x.to(memory_format=torch.channels_last)) for x, _ in batches]
    accuracy = balanced_accuracy_score(test.targets, torch.cat(scores).argmax(1))
    results.write_text(json.dumps({"seconds": trained, "mean_class_accuracy": accuracy}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
