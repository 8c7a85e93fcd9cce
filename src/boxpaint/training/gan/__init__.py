"""The adversarial objective, its loss terms and its augmentation."""
