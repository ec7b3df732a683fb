"""Pretrained networks as encoders."""
