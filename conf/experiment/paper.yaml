# @package _global_
defaults:
  - override /ensemble: paper

experiment:
  name: paper
  splits: 5  # seeds count up from `seed`
  split: seeded  # auto: the given split with each seed, or SUN397's partitions in turn
  classifiers: [mlp, svm, knn, dt]
  fusions: [add, average, early]
  published:  # with the paper's own backbones
    scene15: {"Published FEDNet (add)": {svm: 95.01}}
    mit67: {"Published FEDNet (add)": {mlp: 84.78}}
    sun397: {"Published FEDNet (add)": {mlp: 76.18}}
