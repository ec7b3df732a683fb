# Every kind is tried on every member, which keeps those that fit its held-out folds best.
name: diverse
kinds: [svm, mlp, knn, logistic]
per_member: 2
