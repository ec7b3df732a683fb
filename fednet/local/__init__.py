"""Local features and visual vocabularies."""
