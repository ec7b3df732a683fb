name: stack
joined: true  # a classifier on the joined features votes too
class_names: true  # so does SigLIP's text tower, if SigLIP is a member
