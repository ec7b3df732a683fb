# The rule that the ensemble names, or else stack.
name: auto
