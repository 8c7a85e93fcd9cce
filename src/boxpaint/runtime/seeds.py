"""Independent seeds from one seed, so that no random stream depends on another's use."""

from hashlib import blake2b


def derive_seed(seed: int, *purpose: int | str) -> int:
    """A seed for one purpose, such as `("step", 7)`. It has 48 bits, so JSON readers keep it whole."""
    name = "/".join(map(str, (seed, *purpose)))
    return int.from_bytes(blake2b(name.encode(), digest_size=6).digest())
