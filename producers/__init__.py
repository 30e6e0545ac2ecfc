"""Sources of baskets: file replay and a synthetic retail feed."""
