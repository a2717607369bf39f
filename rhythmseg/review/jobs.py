"""Searching and training in a child process, so that the page stays quick and a job can be stopped at once."""

import importlib
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rhythmseg.errors import InputError, explained
from rhythmseg.progress import shown_by_default

ENGINE = "rhythmseg.review.learning"
SPAWN = multiprocessing.get_context("spawn")  # A fork would copy the server's threads' locks.
NICENESS = 5


@dataclass(frozen=True)
class Status:
    """Where the latest job stands.

    Args:
        number: It counts the jobs, so that a page notices each one's end.
        name: The engine's function.
        state: idle, running, done, failed or cancelled.
        share: How much is done, from 0 to 1.
        message: What it is doing, or why it failed.
    """

    number: int = 0
    name: str = ""
    state: str = "idle"
    share: float = 0.0
    message: str = ""


class Jobs:
    """Runs one job at a time.

    Args:
        engine: The module whose functions do the work. Only the child imports it.
    """

    def __init__(self, engine: str = ENGINE) -> None:
        self.engine = engine
        self.status = Status()
        self.process: Any = None
        self.lock = threading.Lock()

    def start(self, name: str, **arguments: Any) -> None:
        with self.lock:
            if self.status.state == "running":
                raise InputError("Another job is running. Wait for it, or cancel it.")
            receiver, sender = SPAWN.Pipe(duplex=False)
            self.process = SPAWN.Process(target=_work, args=(self.engine, name, arguments, sender))
            self.process.start()
            sender.close()
            self.status = Status(self.status.number + 1, name, "running", message="Starting")
            threading.Thread(target=self._follow, args=(self.status.number, receiver), daemon=True).start()

    def cancel(self) -> None:
        with self.lock:
            if self.status.state == "running":
                self.status = replace(self.status, state="cancelled", message="")
                self.process.kill()
                self.process.join()

    def _follow(self, number: int, receiver: Any) -> None:
        is_running = True
        with receiver:
            while is_running:
                try:
                    news = receiver.recv()
                except (EOFError, OSError):
                    news = {"state": "failed", "message": "The job stopped unexpectedly. The terminal may say why."}
                with self.lock:
                    if (self.status.number, self.status.state) != (number, "running"):
                        return
                    self.status = replace(self.status, **news)
                    is_running = self.status.state == "running"


def kind_of(model: Path) -> str:
    """Opening a model imports torch, which the server does without."""
    with ProcessPoolExecutor(1, SPAWN) as child:
        return child.submit(_read_kind, model).result()


def _read_kind(model: Path) -> str:
    from rhythmseg.loading import load

    return load(model, "cpu").kind


def _work(engine: str, name: str, arguments: dict[str, Any], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then stops this.
    threading.Thread(target=_end_with_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(NICENESS)

    def progress(share: float, message: str) -> None:
        sender.send({"share": float(share), "message": message})

    try:
        with shown_by_default():
            getattr(importlib.import_module(engine), name)(progress=progress, **arguments)
    except (InputError, OSError) as error:
        sender.send({"state": "failed", "message": explained(error)})
    else:
        sender.send({"state": "done", "share": 1.0, "message": ""})


def _end_with_server() -> None:
    server = multiprocessing.parent_process()
    assert server
    server.join()
    os._exit(1)
