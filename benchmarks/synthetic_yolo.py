"""Does synthetic data help Ultralytics' YOLO? It is no dependency of Boxpaint: `pip install ultralytics`.

python benchmarks/synthetic_yolo.py DATA MODEL WORK

MODEL is the generator that benchmarks/synthetic_data.py trained on DATA. One detector trains on the folder
that `synthesize --with-real` writes, as it comes. The other trains on its real pictures alone, repeated so
that both take the same steps.
"""

from pathlib import Path

import typer
import yaml
from synthetic_data import with_few_pictures
from ultralytics import YOLO

import boxpaint


def main(
    data: Path, model: Path, work: Path, weights: str = "yolo11n.yaml", side: int = 256, epochs: int = 15
) -> None:
    folder = work.resolve() / "dataset"
    boxpaint.synthesize(
        model, with_few_pictures(data, 20), folder, count=400, label_format="yolo", with_real=True
    )
    real = sorted(folder.glob("images/real-*"))
    repeats = len(list(folder.glob("images/*"))) // len(real)
    (folder / "real.txt").write_text("".join(f"{path}\n" for path in real) * repeats)
    config = yaml.safe_load((folder / "data.yaml").read_text())
    (folder / "real.yaml").write_text(yaml.safe_dump(config | {"train": "real.txt"}))

    for name in "data", "real":
        options = {"data": folder / f"{name}.yaml", "imgsz": side, "project": work.resolve(), "plots": False}
        detector = YOLO(weights)
        detector.train(
            **options, epochs=epochs, batch=8, nbs=8, close_mosaic=2, cache="ram", val=False, amp=False
        )
        scores = detector.val(**options, split="test").box
        print(f"{name}.yaml: AP {100 * scores.map:.1f}, AP50 {100 * scores.map50:.1f}")


if __name__ == "__main__":
    typer.run(main)
