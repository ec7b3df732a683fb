"""Hydra and argument parsing."""
