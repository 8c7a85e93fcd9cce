"""A blind comparison of two models by people (S3.6 of the LAMA supplement)."""
