"""The parts that settings can name. To add one from outside, assign it: `FAMILIES["mine"] = MySettings`.

Boxpaint's own are given as `module:name` and imported on first use, so that listing them needs no torch.
"""

from collections import UserDict
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from boxpaint.errors import BoxpaintError, unknown_name


class Registry(UserDict[str, Any]):
    """A table of one `kind` of part. In a group of settings, the field `key` names the entry."""

    def __init__(self, kind: str, entries: Mapping[str, Any], key: str = "name") -> None:
        super().__init__(entries)
        self.kind, self.key = kind, key

    def __getitem__(self, name: str) -> Any:
        entry = self.data[name]
        return resolve_name(entry) if isinstance(entry, str) else entry

    def find(self, name: object) -> Any:
        """The entry of a name that a user gave."""
        if str(name) not in self:
            raise BoxpaintError(unknown_name(self.kind, str(name), self))
        return self[str(name)]

    def parse(self, settings: Any) -> Any:
        """A pydantic validator: read settings as the class that they name, or else as the first one."""
        if not isinstance(settings, Mapping):
            return settings
        name = str(settings.get(self.key, next(iter(self))))
        if name not in self:
            raise ValueError(unknown_name(self.kind, name, self))
        return self[name].model_validate(settings)


FAMILIES = Registry(  # subclasses of models.base.FamilySettings
    "family",
    {
        "lama": "boxpaint.models.lama.generator:LamaSettings",
        "lostgan-v1": "boxpaint.models.lama.generator:LamaSettings",
        "lostgan-v2": "boxpaint.models.lama.generator:LamaSettings",
        "patch": "boxpaint.models.patch.generator:PatchSettings",
        "diffusion": "boxpaint.models.diffusion.generator:DiffusionSettings",
    },
    key="family",
)
DISCRIMINATORS = Registry(  # subclasses of models.discriminators.base.DiscriminatorSettings
    "discriminator",
    {
        "projected": "boxpaint.models.discriminators.projected:ProjectedSettings",
        "resnet": "boxpaint.models.discriminators.resnet:ResNetSettings",
    },
)
OBJECTIVES = Registry(  # subclasses of training.objective.ObjectiveSettings
    "objective",
    {
        "gan": "boxpaint.training.gan.objective:GanSettings",
        "flow": "boxpaint.training.diffusion.objective:FlowSettings",
    },
)
LOSS_TERMS = Registry(  # subclasses of training.gan.losses.base.LossTerm, weighted by objective.NAME_weight
    "loss term",
    {
        "feature": "boxpaint.training.gan.losses.matching:FeatureMatching",
        "moment": "boxpaint.training.gan.losses.matching:MomentMatching",
        "pixel": "boxpaint.training.gan.losses.reconstruction:PixelLoss",
        "perceptual": "boxpaint.training.gan.losses.reconstruction:PerceptualLoss",
        "backdrop": "boxpaint.training.gan.losses.backdrop:BackdropLoss",
        "variety": "boxpaint.training.gan.losses.mode_seeking:ModeSeekingLoss",
        "edge": "boxpaint.training.gan.losses.reconstruction:EdgeLoss",
        "matte": "boxpaint.training.gan.losses.matte:MatteLoss",
        "opacity": "boxpaint.training.gan.losses.matte:OpacityLoss",
    },
)
CURRICULA = Registry(  # subclasses of curricula.base.Curriculum
    "curriculum",
    {
        "none": "boxpaint.curricula.base:NoCurriculum",
        "objblur": "boxpaint.curricula.objblur:ObjBlur",
        "blur": "boxpaint.curricula.blur:WholeBlur",
        "class-difficulty": "boxpaint.curricula.class_difficulty:ClassDifficulty",
        "object-count": "boxpaint.curricula.object_count:ObjectCount",
    },
)
METRICS = Registry(  # instances of evaluation.metrics.base.Metric, in the order of their scores
    "metric",
    {
        "fid": "boxpaint.evaluation.metrics.distances:FID",
        "kid": "boxpaint.evaluation.metrics.distances:KID",
        "is": "boxpaint.evaluation.metrics.inception_score:INCEPTION_SCORE",
        "fd-dinov2": "boxpaint.evaluation.metrics.distances:FD_DINOV2",
        "precision": "boxpaint.evaluation.metrics.manifold:PRECISION",
        "recall": "boxpaint.evaluation.metrics.manifold:RECALL",
        "consistency": "boxpaint.evaluation.metrics.manifold:CONSISTENCY",
        "scene-fid": "boxpaint.evaluation.metrics.distances:SCENE_FID",
        "crop-kid": "boxpaint.evaluation.metrics.distances:CROP_KID",
        "crop-precision": "boxpaint.evaluation.metrics.manifold:CROP_PRECISION",
        "crop-recall": "boxpaint.evaluation.metrics.manifold:CROP_RECALL",
        "crop-consistency": "boxpaint.evaluation.metrics.manifold:CROP_CONSISTENCY",
        "diversity": "boxpaint.evaluation.metrics.diversity:DIVERSITY",
        "adherence": "boxpaint.evaluation.metrics.adherence:ADHERENCE",
        "cas": "boxpaint.evaluation.metrics.classifier:CAS",
        "detection": "boxpaint.evaluation.metrics.detection:DETECTION",
        "mask-entropy": "boxpaint.evaluation.metrics.mask_entropy:MASK_ENTROPY",
        "memorisation": "boxpaint.evaluation.metrics.memorisation:MEMORISATION",
    },
)
PRESETS = Registry(  # functions from the size or None, the training split and the device to a Config
    "preset",
    {
        "patch": "boxpaint.training.presets:patch",
        "fast": "boxpaint.training.presets:fast",
        "diffusion": "boxpaint.training.presets:diffusion",
        "diffusion-small": "boxpaint.training.presets:diffusion_small",
        "diffusion-large": "boxpaint.training.presets:diffusion_large",
        "lama": "boxpaint.training.presets:lama",
        "lostgan-v1": "boxpaint.training.presets:lostgan_v1",
        "lostgan-v2": "boxpaint.training.presets:lostgan_v2",
    },
)
