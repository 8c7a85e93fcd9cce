"""The families of generators, and the discriminators."""
