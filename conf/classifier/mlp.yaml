name: mlp
width: 256
epochs: 15
batch_size: 200
learning_rate: 0.001
dropout: 0.2
