"""What a finished synthetic dataset holds of each class, beside the real training pictures."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from boxpaint.data.split import Split
from boxpaint.evaluation.result import aligned
from boxpaint.synthesis.journal import Entry

_MOST_ROWS = 40


def describe_counts(real: Split, entries: Iterable[Entry], asked: Mapping[str, int]) -> str:
    """A table of boxes by class, then a line for each thing that fell short."""
    synthetic, new, failed = Counter[str](), Counter[str](), 0
    for entry in entries:
        labels = [each.label for each in entry.layout.objects]
        synthetic.update(labels)
        new.update(labels[entry.real or 0 :])
        failed += entry.failed or 0
    counts = Counter(dict(zip(real.classes, np.bincount(real.labels).tolist(), strict=False)))

    def with_share(of: Counter[str], name: str) -> str:
        return f"{of[name]:,} ({of[name] / max(of.total(), 1):.1%})"

    names = sorted(+counts, key=lambda name: (name not in asked, counts[name]))
    rows = [(name, with_share(counts, name), with_share(synthetic, name), f"{new[name]:,}") for name in names]
    lines = [aligned([("class", "real boxes", "synthetic boxes", "of which new"), *rows[:_MOST_ROWS]])]
    if len(rows) > _MOST_ROWS:
        lines.append(f"and {len(rows) - _MOST_ROWS:,} commoner classes.")
    if failed:
        lines.append(f"The adherence probe took out {failed:,} of {failed + new.total():,} painted objects.")
    lines += [
        f"Only {new[name]:,} of {count:,} new {name} found a place and passed. Raise --count for more."
        for name, count in asked.items()
        if new[name] < count
    ]
    return "\n".join(lines)
