name: dt
dimensions: 24  # of the projection; null grows the tree on every feature
min_samples_leaf: [1, 8]
criterion: gini  # or entropy
