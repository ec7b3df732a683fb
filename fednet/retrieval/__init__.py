"""Image indexes, their scoring and geometric verification."""
