"""Image indexes: storage, ranking and geometric verification."""
