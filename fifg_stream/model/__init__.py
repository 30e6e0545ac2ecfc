"""The plain values that every other package passes around: baskets, labels, positions and selections."""
