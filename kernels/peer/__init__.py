"""Spoor's model in PyTorch Geometric, and the comparison with it."""
