"""A task owns its target, its loss, how windows merge, and how evidence becomes segments."""

from rhythmseg.tasks.activity import ActivityTask
from rhythmseg.tasks.base import Task
from rhythmseg.tasks.boundary import BoundaryTask
from rhythmseg.tasks.centre import CentreTask
from rhythmseg.tasks.clip import ClipTask
from rhythmseg.tasks.interval import IntervalTask
from rhythmseg.tasks.mask import MaskTask

TASKS: dict[str, type[Task]] = {
    "clip": ClipTask,
    "mask": MaskTask,
    "boundary": BoundaryTask,
    "activity": ActivityTask,
    "interval": IntervalTask,
    "centre": CentreTask,
}
