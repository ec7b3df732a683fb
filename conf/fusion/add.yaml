name: add
joined: false
class_names: false
