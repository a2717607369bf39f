"""A task says what a network must give: it owns the target, the loss, and the decoder of the output."""

from rhythmseg.config import Config
from rhythmseg.errors import InputError, suggestion
from rhythmseg.own_code import OwnCode
from rhythmseg.tasks.activity import ActivityTask
from rhythmseg.tasks.base import Task
from rhythmseg.tasks.boundary import BoundaryTask
from rhythmseg.tasks.centre import CentreTask
from rhythmseg.tasks.clip import ClipTask
from rhythmseg.tasks.interval import IntervalTask
from rhythmseg.tasks.mask import MaskTask

__all__ = ["ActivityTask", "BoundaryTask", "CentreTask", "ClipTask", "IntervalTask", "MaskTask", "Task", "task_class"]

TASKS: dict[str, type[Task]] = {
    "clip": ClipTask,
    "mask": MaskTask,
    "boundary": BoundaryTask,
    "activity": ActivityTask,
    "interval": IntervalTask,
    "centre": CentreTask,
}


def task_class(config: Config, own_code: OwnCode) -> type[Task]:
    if own_code.task:
        if not issubclass(own_code.task, Task):
            raise InputError(f"{config.task} must be a subclass of rhythmseg.Task, or of one such as ActivityTask.")
        return own_code.task
    if config.task not in TASKS:
        raise InputError(f"task={config.task} is not known. {suggestion(config.task, TASKS)} Or write FILE.py:Class.")
    return TASKS[config.task]
