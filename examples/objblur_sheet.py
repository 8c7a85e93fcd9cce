"""A sheet like figure 1 of the ObjBlur supplement: one picture as the curriculum shows it over time.

python examples/objblur_sheet.py DATA sheet.png
"""

import sys
from pathlib import Path

from torchvision.transforms.functional import pil_to_tensor, to_pil_image

import boxpaint
from boxpaint.data.images import open_rgb
from boxpaint.data.transforms import Transform
from boxpaint.drawing import as_tile, contact_sheet, draw_boxes, save_sheet

PROGRESS = 0, 0.03, 0.1, 0.25, 1

dataset = boxpaint.read_dataset(sys.argv[1])
record = dataset.splits["train"][0]
picture = Transform((128, 128)).picture(open_rgb(record.path, record.levels))
images, boxes = pil_to_tensor(picture)[None], [[each.box for each in record.layout.objects]]

rows = []
for p_objects in 1, 0:  # the objects blurred, then the background
    blur = boxpaint.ObjBlur(p_objects=p_objects)
    blurred = [as_tile(to_pil_image(blur(images, boxes, progress)[0])) for progress in PROGRESS]
    rows.append([draw_boxes(as_tile(picture), record.layout, dataset.classes), *blurred])
headings = ["boxes", *(f"progress {progress}" for progress in PROGRESS)]
save_sheet(contact_sheet(rows, headings), Path(sys.argv[2]))
