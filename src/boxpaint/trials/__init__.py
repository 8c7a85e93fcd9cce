"""Whether a synthetic dataset helps a detector, found by training one with and without it."""
