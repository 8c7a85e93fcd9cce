"""Presets, the objective, the loop and the run folder."""
