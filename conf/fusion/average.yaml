name: average
joined: false
class_names: false
