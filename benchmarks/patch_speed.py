"""Time a patch model's painting, on an otherwise idle machine.

python benchmarks/patch_speed.py [MODEL]
"""

import resource
import statistics
import sys
import time

from PIL import Image

import boxpaint


def median_ms(call, repeats):
    times = []
    for index in range(repeats + 1):  # the first call warms up
        started = time.perf_counter()
        call(index)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[1:])


def main():
    model = boxpaint.load(sys.argv[1] if len(sys.argv) > 1 else "cells", "cpu")
    layouts, photo = model.examples, Image.effect_noise((4000, 3000), 30).convert("RGB")
    objects = [each for layout in layouts for each in layout.objects]
    print(f"{statistics.median(len(each.objects) for each in layouts):g} objects in the median layout")
    rows = {
        "A whole picture at 640x480": (
            lambda at: model.generate([layouts[at % len(layouts)]], size="640x480"),
            36,
        ),
        "One object added to 4000x3000": (
            lambda at: model.inpaint(photo, boxpaint.Layout(objects=[objects[at]])),
            30,
        ),
        "One object erased from 4000x3000": (lambda at: model.inpaint(photo, erase=[objects[at].box]), 30),
        "A whole picture at 4096x4096": (lambda at: model.generate([layouts[at]], size=4096), 2),
    }
    for name, (call, repeats) in rows.items():
        print(f"| {name} | {median_ms(call, repeats):,.0f} ms |", flush=True)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
