"""Members, held-out scores, fusion, early exit, the estimator and saving."""
