"""Driving the LAMA authors' networks, from a checkout of theirs, as speed.py drives ours."""

import importlib
import sys
import types

import torch
from torchvision.ops import RoIAlign


def import_networks(path, device):
    """Their modules of generators and of discriminators."""
    if device.type != "cuda":
        torch.Tensor.cuda = lambda tensor, *_, **__: tensor.to(device)
    sys.modules["model.roi_layers"] = types.SimpleNamespace(ROIAlign=RoIAlign, ROIPool=None)
    sys.modules["utils"] = types.ModuleType("utils")  # its own __init__ needs plotting libraries
    sys.modules["utils"].__path__ = [str(path / "utils")]
    sys.path.insert(0, str(path))
    return (importlib.import_module(f"model.{name}") for name in ("resnet_generator", "rcnn_discriminator"))


class Peer:
    """In float32, as they run it, with torchvision's RoIAlign for their compiled one."""

    def __init__(self, path, side, class_count, device):
        generators, critics = import_networks(path, device)
        self.generator = getattr(generators, f"ResnetGenerator{side}")(num_classes=class_count).to(device)
        self.critic = getattr(critics, f"CombineDiscriminator{side}")(num_classes=class_count).to(device)
        self.optimisers = {
            each: torch.optim.Adam(each.parameters(), 1e-4, (0.0, 0.999))
            for each in (self.generator, self.critic)
        }

    def paint(self, scenes):
        latents = torch.randn(*scenes.labels.shape, 128, device=scenes.labels.device)
        return self.generator(latents, scenes.xywh, y=scenes.labels)

    @torch.no_grad()
    def generate(self, scenes):
        if self.generator.training:
            self.generator.eval()
        self.paint(scenes)

    def train(self, scenes):
        """The passes of one of their steps: real and fake for the discriminator, then fake again."""

        def score(images):
            verdict = self.critic(images, scenes.xywh.clone(), scenes.labels[..., None])
            return sum(each.mean() for each in verdict)

        self.generator.train()
        fake = self.paint(scenes)
        self.descend(self.critic, score(fake.detach()) - score(scenes.batch.images.contiguous()))
        self.descend(self.generator, -score(fake))

    def descend(self, network, loss):
        network.zero_grad()
        loss.backward()
        self.optimisers[network].step()
