name: scene15
root: null  # null downloads it
split: auto  # auto: the given split, if there is one; seeded: always draw one
test_fraction: null  # 0 trains on everything
train_per_class: 100
test_per_class: null  # the rest
