"""Finding what is wrong in a folder of labelled images."""
