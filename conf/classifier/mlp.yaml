name: mlp
width: 256
epochs: 15
min_steps: 200
batch_size: 200
learning_rate: 0.003
dropout: 0.2
