"""A device that computes on the CPU, and is as strict as CUDA and Apple's GPU together.

It refuses mixed devices, float64, and the operations that are known to go wrong there. It notes each time that the
host would have to wait for it. `install` cannot be undone, so it is for a process of its own.

    python tests/device_stand_in.py SCRIPT [ARGUMENTS]    runs a script in which the device `standin` exists
"""

import runpy
import sys
import threading
import traceback

import torch
from lightning import fabric, pytorch
from torch.utils import backend_registration

NAME = "standin"
SETTINGS = [f"trainer.accelerator={NAME}", f"trainer.strategy={NAME}"]
COPIES = {"_to_copy", "copy_"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}  # Their indices may lie on the CPU.
# Their result is a number, or has a size that depends on the values.
READS = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount", "_unique2", "unique_consecutive"}
# From the docs of `torch.use_deterministic_algorithms`. Bilinear interpolation gets past by taking other operations.
NO_DETERMINISTIC_GRADIENT = {
    *(f"upsample_{mode}" for mode in ("linear1d", "bilinear2d", "bicubic2d", "trilinear3d")),
    *(f"reflection_pad{axes}d" for axes in (1, 2, 3)),
    *(f"{name}{axes}d" for name in ("_adaptive_avg_pool", "fractional_max_pool", "grid_sampler_") for axes in (2, 3)),
    *("adaptive_max_pool2d", "avg_pool3d", "_ctc_loss"),
}
NOT_DETERMINISTIC = {"histc", "put_", "max_unpool2d", "max_unpool3d"}
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

waits = []  # Where the host has waited.
convolving_threads = set()  # cuDNN keeps its plans for each.
libraries = []  # Their kernels last only as long as they do.


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype in (torch.float64, torch.complex128):
            raise TypeError("Apple's GPU has no float64.")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        with torch.inference_mode(held.is_inference()):  # A view of a weight is no inference tensor.
            self = torch.Tensor._make_wrapper_subclass(cls, held.shape, dtype=held.dtype, device=f"{NAME}:0", **layout)
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        # In inference mode, operations that consist of others arrive whole.
        if torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), COMPOSITE):
            return operation._op_dk(COMPOSITE, *args, **kwargs or {})
        return run_on_the_cpu(operation, *args, **kwargs or {})

    def __repr__(self):
        return f"OnDevice({self.held})"

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def tolist(self):
        return self.cpu().tolist()


def run_on_the_cpu(operation, *args, **kwargs):
    if operation is torch.ops.aten._conj.default:  # It would only set a flag, which is not heeded in here.
        operation = torch.ops.aten._conj_physical.default
    name = operation.overloadpacket.__name__
    tensors = list(tensors_in([*args, *kwargs.values()]))
    refuse_mixed_devices(name, args, tensors)
    refuse_known_faults(name, args)
    if has_to_wait(name, args, kwargs):
        waits.append(f"{name} in {caller()}")
    if name == "convolution":
        convolving_threads.add(threading.current_thread())

    result = operation(*as_on_the_cpu(args), **{key: as_on_the_cpu(value) for key, value in kwargs.items()})
    if kwargs.get("device") == torch.device("cpu"):
        return result
    given = {id(as_on_the_cpu(tensor)): tensor for tensor in tensors}

    def as_on_the_device(value):
        if isinstance(value, list | tuple):
            return type(value)([as_on_the_device(each) for each in value])
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in given:
            return OnDevice(value)
        changed_in_place = given[id(value)]
        if (changed_in_place.shape, changed_in_place.stride()) != (value.shape, value.stride()):
            changed_in_place.data = OnDevice(value)
        return changed_in_place

    return as_on_the_device(result)


def tensors_in(values):
    for value in values:
        if isinstance(value, list | tuple):
            yield from tensors_in(value)
        elif isinstance(value, torch.Tensor):
            yield value


def as_on_the_cpu(value):
    if isinstance(value, list | tuple):
        return [as_on_the_cpu(each) for each in value]
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.held if isinstance(value, OnDevice) else value


def refuse_mixed_devices(name, args, tensors):
    if name in INDEXING:
        tensors = args[:1]
    if name not in COPIES and any(tensor.is_cpu and tensor.ndim for tensor in tensors):
        raise RuntimeError(f"{name} got tensors on two devices.")


def refuse_known_faults(name, args):
    """Those of a gradient are refused on the way forward, since an error in this device's backward pass aborts."""
    has_gradient = torch.is_grad_enabled() and getattr(args[0], "requires_grad", False)
    if name == "avg_pool2d" and has_gradient and is_channels_last(args[0]):
        raise RuntimeError("avg_pool2d has wrong gradients on channels-last tensors: on CUDA if it pads, and on MPS.")
    is_reduced_loss = name == "nll_loss2d_forward" and args[3] != torch.nn._reduction.get_enum("none")
    varies = name in NOT_DETERMINISTIC or is_reduced_loss or (name in NO_DETERMINISTIC_GRADIENT and has_gradient)
    if varies and torch.are_deterministic_algorithms_enabled():
        raise RuntimeError(f"{name} is not deterministic on CUDA.")


def is_channels_last(tensor):
    return tensor.ndim == 4 and tensor.shape[1] > 1 and tensor.stride(1) == 1 and not tensor.is_contiguous()


def has_to_wait(name, args, kwargs):
    """A plain copy to the device waits too, until all earlier work is done."""
    if name == "_to_copy":
        return kwargs.get("device") == torch.device("cpu")
    if name == "copy_":
        target, source, *non_blocking = args
        return target.is_cpu or (source.is_cpu and not any(non_blocking))
    if name in INDEXING:
        return any(index is not None and (index.is_cpu or index.dtype == torch.bool) for index in args[1])
    return name in READS


def caller():
    frames = (frame for frame, _ in traceback.walk_stack(None))
    names = (f"{frame.f_globals.get('__name__')}:{frame.f_lineno}" for frame in frames)
    return next(name for name in names if not name.startswith(("torch.", __name__)))


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]

    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)


class Accelerator(pytorch.accelerators.CPUAccelerator):
    def setup_device(self, device):
        pass

    @staticmethod
    def get_parallel_devices(devices):
        return [torch.device(NAME, 0)]


def install():
    backend_registration._setup_privateuseone_for_python_backend(NAME, Backend())
    aten = torch.ops.aten
    library = torch.library.Library("aten", "IMPL")
    libraries.append(library)
    for factory in aten.empty.memory_format, aten.empty_strided.default:
        library.impl(
            factory, lambda *args, made=factory, **kwargs: run_on_the_cpu(made, *args, **kwargs), "PrivateUse1"
        )
    library.impl("_copy_from", copy_from, "PrivateUse1")

    pytorch.accelerators.AcceleratorRegistry.register(NAME, Accelerator)
    fabric.accelerators.ACCELERATOR_REGISTRY.register(NAME, Accelerator)
    device = torch.device(NAME, 0)
    pytorch.strategies.StrategyRegistry.register(NAME, pytorch.strategies.SingleDeviceStrategy, device=device)
    fabric.strategies.STRATEGY_REGISTRY.register(NAME, fabric.strategies.SingleDeviceStrategy, device=device)


def copy_from(source, target, non_blocking=False):
    """`torch.tensor(..., device=...)` takes this way."""
    return run_on_the_cpu(torch.ops.aten.copy_.default, target, source, non_blocking)


if __name__ == "__main__":
    install()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
