name: logistic
C: [10.0, 1.0, 100.0]
max_iterations: 100
