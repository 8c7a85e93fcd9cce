"""Datasets, their decoded pixels, and training batches."""
