name: sun397
root: null  # null downloads it (39 GB)
split: auto  # auto: the given split, if there is one; seeded: always draw one
test_fraction: null  # 0 trains on everything
train_per_class: 50
test_per_class: 50
partition: null  # 1-10; null takes 1 if the lists are present
lists: null  # folder of Training_NN.txt and Testing_NN.txt, if not beside the images
