name: product
joined: false
class_names: false
