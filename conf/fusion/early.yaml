name: early
joined: true
class_names: false
