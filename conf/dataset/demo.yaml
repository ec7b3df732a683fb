name: demo
root: null  # null: 300 of scikit-learn's digits
split: auto  # auto: the given split, if there is one; seeded: always draw one
test_fraction: 0.2  # of a drawn split; 0 trains on everything
train_per_class: null  # draw this many instead, and test on the rest
test_per_class: null
