"""The README's picture, from the bundled models: a real photograph beside what `chess` paints, and `cells`.

python examples/real_and_painted.py sheet.jpg
"""

import sys
from importlib.resources import files

from PIL import Image

import boxpaint
from boxpaint.drawing import as_tile, contact_sheet, draw_boxes, stacked

chess, cells = boxpaint.load("chess"), boxpaint.load("cells")
photos = boxpaint.read_dataset(str(files("boxpaint") / "bundled/chess/photos")).splits["train"]
fewest, *_, most = sorted(photos, key=lambda record: len(record.layout.objects))

# The fullest board's pieces go onto the emptiest board, whose own piece is erased.
edited = chess.inpaint(fewest.path, most.layout, erase=[each.box for each in fewest.layout.objects], seed=1)
boards = Image.open(most.path), chess.generate([most.layout])[0], edited
headings = "a real photograph", "painted from its boxes alone", "its pieces painted into another photograph"

layout = cells.examples[1]
first, second, third = cells.generate([layout] * 3)
smears = draw_boxes(first, layout, cells.classes), second, third

sheet = stacked(
    contact_sheet([list(map(as_tile, boards))], headings),
    contact_sheet([smears], ["painted from these boxes", "another seed", "another seed"]),
)
sheet.save(sys.argv[1], quality=88)
