"""A small network with seeded random weights, for tests that need no pretrained ones."""

import torch
from safetensors.torch import save_file
from torch import nn

import fednet


def network():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=2),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(2),
    )


def register(weights, name="standin", seed=0):
    torch.manual_seed(seed)
    save_file(network().state_dict(), weights)
    fednet.register_backbone(name, network, weights, size=32)
    return name
