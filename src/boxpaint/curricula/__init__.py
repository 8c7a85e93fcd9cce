"""Curricula: changes to the real pictures that fade as training goes on."""
