name: mit67
root: null  # null downloads it (2.6 GB)
split: auto  # auto: the given split, if there is one; seeded: always draw one
test_fraction: null  # 0 trains on everything
train_per_class: 80
test_per_class: 20
lists: null  # folder of TrainImages.txt and TestImages.txt, if not beside the images
