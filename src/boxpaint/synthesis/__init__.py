"""Labelled datasets made of new layouts and their painted pictures."""
