"""A CUDA device without a GPU. Tensors stay on the CPU, but they name the device and keep its rules."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from vqagate.gate.worker import ModelWorker

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
GIB = 1024**3
CARDS = {"T4": ((7, 5), 14.6), "H100": ((9, 0), 79), "V100": ((7, 0), 32), "RTX 3060": ((8, 6), 12)}
# These take tensors of both devices, and give one on that of their first argument.
_MIXING = {"copy_", "__getitem__", "__setitem__", "__set__", "_has_compatible_shallow_copy_type"}


def _storage(tensor):
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):  # transformers makes masks under vmap
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def is_on_cuda(tensor):
    return not tensor.is_meta and getattr(_storage(tensor), "on_cuda", False)


def _is_cuda(value):
    return isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"


def _placed(tensor, on_cuda):
    if not tensor.is_meta:
        _storage(tensor).on_cuda = on_cuda
    return tensor


class _Mode(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if name == "__get__":
            return self._attribute(func, *args)
        if name == "numpy" and is_on_cuda(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in {"to", "cpu", "cuda", "type_as"}:
            return self._moved(func, args, kwargs)
        places = {is_on_cuda(each) for each in tensors if each.dim() or is_on_cuda(each)}
        if len(places) > 1 and (name not in _MIXING or (name == "__getitem__" and not is_on_cuda(args[0]))):
            raise RuntimeError(f"{name}: Expected all tensors to be on the same device")
        on_cuda = is_on_cuda(tensors[0]) if name in _MIXING else True in places
        if kwargs.get("device") is not None:
            on_cuda = _is_cuda(kwargs["device"]) or isinstance(kwargs["device"], int)
            kwargs = kwargs | {"device": CPU} if on_cuda else kwargs
        result = func(*args, **kwargs)
        for leaf in tree_leaves(tuple(result) if isinstance(result, tuple) else result):
            if isinstance(leaf, torch.Tensor) and on_cuda:
                _placed(leaf, True)
        return result

    def _attribute(self, getter, tensor):
        name, value = getter.__self__.__name__, getter(tensor)
        if not is_on_cuda(tensor):
            return value
        if name == "grad" and value is not None:
            return _placed(value, True)
        return {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(name, value)

    def _moved(self, func, args, kwargs):
        tensor, given = args[0], [*args[1:], *kwargs.values()]
        named = [each for each in given if isinstance(each, str | torch.device | torch.Tensor)]
        on_cuda = {"cpu": False, "cuda": True}.get(func.__name__, is_on_cuda(tensor))
        for each in named:
            on_cuda = is_on_cuda(each) if isinstance(each, torch.Tensor) else _is_cuda(each)
        args, kwargs = tree_map(lambda each: CPU if _is_cuda(each) else each, (args, kwargs))
        moved = tensor if func.__name__ == "cuda" else func(*args, **kwargs)
        return _placed(moved.clone() if on_cuda != is_on_cuda(tensor) else moved, on_cuda)


def _in_the_mode(work):
    def run(*arguments):
        with _Mode():
            work(*arguments)

    return run


@contextmanager
def fake_cuda(card="H100"):
    """For this thread, and the workers of gates that it opens. No CUDA graph can be captured on it."""
    (major, minor), gib = CARDS[card]
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": card,
        "get_device_capability": (major, minor),
        "get_arch_list": ["sm_75", "sm_80", "sm_90"],
        "get_device_properties": SimpleNamespace(total_memory=int(gib * GIB), major=major, minor=minor),
        "mem_get_info": (int(gib * GIB), int(gib * GIB)),
        "is_current_stream_capturing": False,
        "memory_reserved": 0,
        "memory_allocated": 0,
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, return_value=answer))
        # transformers would otherwise move the weights on other threads.
        stack.enter_context(mock.patch.dict("os.environ", {"HF_DEACTIVATE_ASYNC_LOAD": "1"}))
        stack.enter_context(mock.patch("transformers.modeling_utils.caching_allocator_warmup"))
        stack.enter_context(
            mock.patch.object(torch.optim.Optimizer, "_accelerator_graph_capture_health_check")
        )
        stack.enter_context(mock.patch.object(ModelWorker, "_work", _in_the_mode(ModelWorker._work)))
        stack.enter_context(_Mode())
        yield
