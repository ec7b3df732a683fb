name: vote
joined: false
class_names: false
