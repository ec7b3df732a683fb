defaults:
  - _self_
  - dataset: demo
  - ensemble: modern
  - classifier: svm
  - fusion: auto
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
device: auto  # cpu, cuda, cuda:N or mps
devices: null  # processes on each node; null is what torchrun or srun started, or 1
nodes: null
output: null  # null is a new folder under outputs/
model: null  # for evaluate; null is the newest model trained on the same data
report: true  # for evaluate; false leaves out report.html and the plots
weights_dir: null  # where to look first for weight files, and to download Places365's
save_backbones: false  # true copies every backbone's weights into the model
early_exit_budget: 0.00125  # the share of images that early exit may cost

head:  # head=false switches it off
  enabled: auto  # on backbones, and not on classic encoders
  width: 1000
  epochs: 10
  min_steps: 30
  batch_size: 128
  learning_rate: 0.0003
  dropout: 0.5

finetune:  # finetune=true, or setting any of these, switches it on
  enabled: false
  members: null  # a list of backbones; null is all of them
  stages: 2  # counted from the output, or all
  epochs: 5
  batch_size: 32
  learning_rate: 0.0001  # of the new layers
  backbone_learning_rate: 0.00002
  augment: true
  precision: auto  # 16-mixed on CUDA, else 32-true; or bf16-mixed
  validation_fraction: 0.2

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S}
