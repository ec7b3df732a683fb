# Here and in the other classifiers, a list is chosen from on held-out folds.
name: svm
kernel: rbf  # or linear
loss: squared_hinge  # or hinge
C: [1.0, 0.1, 10.0]
gamma: 1.0  # rows are centred and of unit length
landmarks: 3072  # with more training images than this, the kernel is approximated
