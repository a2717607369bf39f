"""Learn to mark up long recordings with sections or events."""

import importlib
from typing import Any

from rhythmseg.errors import InputError
from rhythmseg.installs import needing_full_install
from rhythmseg.timeline.segments import Segment

__version__ = "0.3.0"

# Each name is imported when it is first used, since torch and Lightning take seconds to load.
_PUBLIC = {
    "rhythmseg.loading": ["load"],
    "rhythmseg.examples.matcher": ["find"],
    "rhythmseg.detector": ["Detector"],
    "rhythmseg.training.experiment": ["fit"],
    "rhythmseg.training.building": ["build"],
    "rhythmseg.training.module": ["Learner"],
    "rhythmseg.training.data": ["PansoriClipDataModule", "PansoriMaskDataModule", "WagnerRingDataModule"],
    "rhythmseg.training.metrics": ["SectionScores", "ClipScores", "EventScores", "MeanAveragePrecision"],
    "rhythmseg.networks": ["Network"],
    "rhythmseg.tasks": ["Task", "ActivityTask", "BoundaryTask", "CentreTask", "ClipTask", "IntervalTask", "MaskTask"],
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = ["InputError", "Segment", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rhythmseg' has no attribute {name!r}")
    with needing_full_install():
        return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
