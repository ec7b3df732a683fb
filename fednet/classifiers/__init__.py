"""Classifiers over feature rows, and their calibration."""
