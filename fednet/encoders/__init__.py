"""Encoders (images in, one vector each out), their runtimes and the feature cache."""
