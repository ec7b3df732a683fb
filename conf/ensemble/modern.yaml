members:
  - vit_small_patch14_dinov2.lvd142m@126
  - densenet121.ra_in1k
  - resnet50.a1_in1k
  - google/siglip-base-patch16-224
