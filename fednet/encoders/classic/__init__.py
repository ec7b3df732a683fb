"""Encoders that need no pretrained weights."""
