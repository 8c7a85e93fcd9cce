"""Sheets like figures S6 and S7 of the LAMA supplement: add objects one by one, then move and grow one.

python examples/reconfigure.py MODEL sheet.png [layout.json]
"""

import sys
from pathlib import Path

import boxpaint
from boxpaint.drawing import as_tile, contact_sheet, draw_layout, save_sheet

STEPS = 6

model = boxpaint.load(sys.argv[1])
starts = boxpaint.read_layouts(sys.argv[3]) if sys.argv[3:] else model.examples
(scene,) = boxpaint.variations(starts[0], 1)  # now every seed is fixed
adding = [
    scene.model_copy(update={"objects": scene.objects[: round(len(scene.objects) * (step + 1) / STEPS)]})
    for step in range(STEPS)
]

first, *others = scene.objects
x0, y0, x1, y1 = first.box
width, height = min(1.3 * (x1 - x0), 1), min(1.3 * (y1 - y0), 1)  # still a size that the model has seen
ends = [
    scene.model_copy(update={"objects": [first.model_copy(update={"box": box}), *others]})
    for box in [(0, 0, x1 - x0, y1 - y0), (1 - width, 1 - height, 1, 1)]
]
moving, _ = boxpaint.interpolate(*ends, STEPS)

rows = []
for layouts in adding, moving:
    rows.append([draw_layout(layout, model.classes, model.size) for layout in layouts])
    rows.append([as_tile(image) for image in model.generate(layouts)])
save_sheet(contact_sheet(rows, columns=STEPS), Path(sys.argv[2]))
