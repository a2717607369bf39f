"""Classes from the user's own files and packages. Only a name that the user gives is ever imported."""

import hashlib
import importlib
import importlib.util
import inspect
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, ModuleType

from rhythmseg.config import Config
from rhythmseg.errors import InputError
from rhythmseg.progress import warn

ClassOrName = type | str | None
FILE_MODULES = "rhythmseg_own_"  # How the names of modules that come from a file begin.


@dataclass(frozen=True)
class OwnCode:
    """The user's classes, where they replace ours.

    Args:
        network: A subclass of `rhythmseg.Network`.
        task: A subclass of `rhythmseg.Task`.
    """

    network: type | None = None
    task: type | None = None
    sources: dict[str, str] = field(default_factory=dict)  # The text of each one's file, or "" if that is not known.

    @property
    def checksums(self) -> dict[str, str]:
        """They change with the class's name and its code."""
        checksums = {}
        for role, source in self.sources.items():
            own = getattr(self, role)
            code = source or [_instructions(method) for method in _methods(own)]
            checksums[role] = hashlib.sha256(f"{own.__qualname__} {code}".encode()).hexdigest()[:16]
        return checksums

    @staticmethod
    def given(network: ClassOrName = None, task: ClassOrName = None) -> "OwnCode":
        """From classes, or from names such as `mine.py:Tiny` and `package.module:Tiny`."""
        classes = {}
        for role, given in ("network", network), ("task", task):
            if given is not None:
                classes[role] = import_class(given) if isinstance(given, str) else given
        sources = {role: source_of(own) for role, own in classes.items()}
        return OwnCode(classes.get("network"), classes.get("task"), sources)

    def for_stored_model(self, config: Config, checksums: dict[str, str], file: Path) -> "OwnCode":
        """Those of these classes that the model needs. Its file names them, but the user must name them again."""
        named = own_names(config)
        # A class from a script or a notebook has to be put in a file first.
        missing = {
            role: name.replace("__main__:", "FILE.py:") for role, name in named.items() if role not in self.sources
        }
        if missing:
            options = " ".join(f"--{role} {shlex.quote(name)}" for role, name in missing.items())
            arguments = ", ".join(f"{role}={name!r}" for role, name in missing.items())
            raise InputError(
                f"was made with a {' and a '.join(missing)} from outside rhythmseg, and opening a model never runs "
                f"code. If you trust that code, name it: add {options}, or in Python {arguments}.",
                file,
            )
        for role in named:
            if checksums.get(role) != self.checksums[role]:
                warn(f"the code of the {role} differs from that which trained {file}, which was {named[role]}.")
        sources = {role: self.sources[role] for role in named}
        return OwnCode(self.network if "network" in named else None, self.task if "task" in named else None, sources)


def own_names(config: Config) -> dict[str, str]:
    """The names in a config that point outside rhythmseg."""
    names = {"network": str(config.network.get("name", "")), "task": config.task}
    return {role: name for role, name in names.items() if is_own_name(name)}


def is_own_name(name: object) -> bool:
    return ":" in str(name)


def name_of(own: type | str) -> str:
    if isinstance(own, str):
        return own
    if own.__module__.startswith(FILE_MODULES):
        return f"{sys.modules[own.__module__].__file__}:{own.__qualname__}"
    return f"{own.__module__}:{own.__qualname__}"


def source_of(own: type) -> str:
    """The whole file, since a class depends on what stands beside it. A class in a notebook has none."""
    module = sys.modules.get(own.__module__)
    if module and "__source__" in vars(module):
        return module.__source__
    try:
        file = inspect.getsourcefile(own)
        source = importlib.util.decode_source(Path(str(file)).read_bytes())
        in_file = {_instructions(code) for code in _nested(compile(source, str(file), "exec", dont_inherit=True))}
    except (OSError, TypeError, SyntaxError):
        return ""
    if not all(_instructions(method) in in_file for method in _methods(own) if method.co_filename == file):
        warn(f"{file} has changed since {own.__name__} was imported from it. The class as it was imported is used.")
        return ""
    return source


def _methods(own: type) -> list[CodeType]:
    functions = [inspect.unwrap(value) for value in vars(own).values() if inspect.isfunction(value)]
    return [code for function in functions for code in _nested(function.__code__)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(code: CodeType) -> str:
    """What a function does, wherever in its file it stands."""
    constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType | frozenset)]
    return f"{code.co_code.hex()} {code.co_names} {constants}"


def import_class(name: str) -> type:
    place, _, class_name = name.rpartition(":")
    if not place:
        raise InputError(f"{name!r} names no class. Write FILE.py:Class or package.module:Class.")
    module = _import_file(Path(place).expanduser()) if place.endswith(".py") else _import_module(place)
    found = getattr(module, class_name, None)
    if not isinstance(found, type):
        raise InputError(f"has no class {class_name}.", place)
    return found


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        remedy = "Install it, put its folder on PYTHONPATH, or name its file as FILE.py:Class."
        raise InputError(f"cannot import {name}: {error}. {remedy}") from None


def _import_file(path: Path) -> ModuleType:
    """Once for each version of the file, under a name of its own, so that it can hide no other module."""
    if not path.is_file():
        raise InputError("there is no such file. Check the path.", path)
    source = path.read_bytes()
    name = FILE_MODULES + hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    folder = str(path.resolve().parent)
    if folder not in sys.path:
        sys.path.append(folder)  # The file may import its neighbours, as a script would.
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    assert spec
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    vars(module)["__source__"] = importlib.util.decode_source(source)  # The file may be edited during a long grid.
    try:
        # Not through the loader, whose cached bytecode can miss an edit that was made within the same second.
        exec(compile(source, str(spec.origin), "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module
