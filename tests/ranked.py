"""What test_ranks.py has torchrun start: ranked.py FOLDER DATA"""

import os
import signal
import sys
from pathlib import Path

import tiny
import torch

import boxpaint
from boxpaint.nn.batch_norm import BatchNorm, span_ranks
from boxpaint.runtime import distributed
from boxpaint.training import loop
from boxpaint.training.objective import Objective
from boxpaint.training.validation import ValidationTimer

OPTIONS = tiny.training(batch_size=5) | {"steps": 8}
UNBLURRED = tiny.training(batch_size=5, curriculum={"name": "none"})


def normalised(maps, weights):
    """The output, the input's gradient and the running variance."""
    norm, maps = BatchNorm(3), maps.clone().requires_grad_()
    span_ranks(norm, distributed.world_size() > 1)
    output = norm(maps)
    (output * weights).sum().backward()
    return output.detach(), maps.grad, norm.running_var


def maps_and_weights():
    return torch.randn(2, 5, 3, 4, 4, generator=torch.Generator().manual_seed(0)) + 1


def train(folder, data, name, stop_at=None, kill_at=None, **options):
    """Each rank leaves what it saw at its last step in `folder`."""
    plain = Objective.step

    def step(self, parts, clock, random):
        losses = plain(self, parts, clock, random)
        seen = {"state": self.state_dict(), "images": [part.images for part in parts]}
        torch.save(seen, folder / f"{name}-{distributed.rank()}.pt")
        with (folder / f"{name}-{distributed.rank()}.steps").open("a") as file:
            print(clock.step, file=file)
        if distributed.rank() == 1 and clock.step + 1 == stop_at:
            signal.raise_signal(signal.SIGINT)
        if distributed.rank() == 1 and clock.step + 1 == kill_at:
            signal.raise_signal(signal.SIGKILL)
        return losses

    Objective.step = step
    try:
        boxpaint.train(data, folder / name, **OPTIONS | options)
    except KeyboardInterrupt:
        pass
    except boxpaint.BoxpaintError as error:
        (folder / f"{name}-{distributed.rank()}.error").write_text(str(error))
    Objective.step = plain


def main(folder, data):
    distributed.init("cpu")
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        for name, cut in ("uneven", 2), ("empty", 0):
            own = slice(cut, None) if distributed.rank() else slice(cut)
            torch.save(normalised(*maps_and_weights()[:, own]), folder / f"{name}-{distributed.rank()}.pt")
        train(folder, data, "unbroken")
        train(folder, data, "accumulated", accumulate=2, steps=2, **UNBLURRED)
        train(folder, data, "projected", steps=2, **tiny.training(discriminator={"name": "projected"}))
        train(folder, data, "patch", steps=2, preset="patch", **tiny.training(generator=tiny.PATCH))
        flow = {"generator": tiny.DIFFUSION, "batch_size": 5, "validation.share": 0}
        train(folder, data, "diffusion", steps=3, preset="diffusion", accumulate=2, settings=flow)
        train(folder, data, "stopped", stop_at=3)
        train(folder, data, "begun-alone")
        train(folder, data, "crowded", accumulate=3)
        train(folder, data, "discordant", seed=distributed.rank())
        with_validation = tiny.training(batch_size=5, validation__share=0.5)
        ValidationTimer.is_due = lambda _, clock: clock.progress >= 1
        train(folder, data, "validated", steps=2, **with_validation)
    loop.SAVE_SECONDS = 0, 0
    train(folder, data, "killed", kill_at=4 if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0" else None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
