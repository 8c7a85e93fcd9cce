"""The family `patch`: fully convolutional, trained on patches, and able to paint into photographs."""
