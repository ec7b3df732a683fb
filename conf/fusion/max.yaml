name: max
joined: false
class_names: false
