"""Whole jobs, free of any command-line or config object."""
