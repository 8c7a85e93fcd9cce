"""Annotation and layout files: one module a format."""
