name: knn
k: [10, 1, 5, 25]
weights: distance  # or uniform
