# The paper gives no depths for its ResNet and DenseNet. Both have the classic ImageNet weights.
members:
  - alexnet_places365
  - vgg16_places365
  - googlenet_places365
  - resnet50.tv_in1k
  - densenet121.tv_in1k
fusion: add  # what fusion=auto means with this ensemble
precision: fp32
