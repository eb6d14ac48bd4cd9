"""A GPU that is simulated on the CPU, and refuses what the real one lacks.

A tensor on it wraps a CPU tensor, so results have real values. To Python it is on "mps" or "cuda", so the
code takes its GPU branches. To torch's C++ it is on "meta", the one other device that every build has.
Host tensors are left alone. This cannot show that a real kernel is correct.
"""

import contextlib
import functools
import re
import threading
from pathlib import Path

import pytest
import torch
import torchgen
import yaml
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
_CPU, _META = torch.device("cpu"), torch.device("meta")
_BACKENDS = {"mps": "MPS", "cuda": "CUDA"}
# Indices may stay on the host.
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_FROM_DATA = {torch.tensor, torch.as_tensor, torch.asarray}
# From the expected failures in torch.testing._internal.common_mps, which only a Mac can import. They are
# those of the installed torch and of one from before 2.11, the oldest that is supported on a Mac.
_LACKING_ON_OLDER_MPS = {
    aten.gcd, aten.lcm, aten.index_reduce, aten.index_reduce_, aten.nonzero_static, aten.geometric_,
    aten.cholesky_solve, aten.geqrf, aten.linalg_qr, aten.linalg_lstsq, aten.linalg_matrix_exp,
    aten._linalg_eigh, aten._linalg_svd,
}  # fmt: skip
_FLOATS_ONLY_ON_MPS = {
    aten.convolution, aten.avg_pool2d, aten.avg_pool3d, aten.adaptive_max_pool2d, aten.upsample_bicubic2d,
    aten._upsample_bilinear2d_aa, aten._upsample_bicubic2d_aa,
}  # fmt: skip


class _Thread(threading.local):
    is_inside_torch = False


_thread = _Thread()


@functools.cache
def _kernel_table() -> dict[str, dict]:
    """torch's own list of operators, each with the backends that have a kernel for it."""
    text = (Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml").read_text()
    entries = re.findall(r"^- func: ([\w.]+)\((.*?)(?=^- func|\Z)", text, re.MULTILINE | re.DOTALL)
    return {name: f"- func: {name}({rest}" for name, rest in entries}


@functools.cache
def has_kernel(operator: str, device_type: str) -> bool:
    """`operator` is named as in the table, such as "add.Tensor"."""
    (entry,) = yaml.safe_load(_kernel_table()[operator])
    backends = {each.strip() for line in entry.get("dispatch", {}) for each in line.split(",")}
    if _BACKENDS[device_type] in backends or any(re.match("Composite.*Autograd(Non|$)", b) for b in backends):
        return True
    if "structured_delegate" in entry:
        return has_kernel(entry["structured_delegate"], device_type)
    if "ufunc_inner_loop" in entry:  # generated for the CPU and CUDA
        return device_type == "cuda"
    return not backends  # made of other operators


class GpuTensor(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host: Tensor, gpu: "SimulatedGpu"):
        tensor = Tensor._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=_META
        )
        tensor.host, tensor.gpu = host, gpu
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        gpu = next(each.gpu for each in _tensors((args, kwargs)) if isinstance(each, cls))
        return gpu.run(func, args, kwargs or {})

    # torch's own Python functions pass the device on to C++.
    device = property(lambda self: _META if _thread.is_inside_torch else self.gpu.device)
    is_mps = property(lambda self: self.device.type == "mps")
    is_cuda = property(lambda self: self.device.type == "cuda")
    is_meta = False

    def as_subclass(self, cls):
        return self

    def numpy(self, *, force=False):
        if not force:
            self.gpu.refuse(f"NumPy cannot read a tensor on {self.device}")
        return self.cpu().numpy(force=True)

    def tolist(self):
        return self.cpu().tolist()

    def untyped_storage(self):
        return self.host.untyped_storage()

    def __repr__(self):
        return f"{self.host!r} on {self.device}"


class SimulatedGpu:
    """Use it as `with gpu.in_this_thread():`.

    Attributes:
        refused: Every refusal, since the code under test may catch the exception.
        watch: Called with each operator that runs on the device. It may return a wrong result for it.
    """

    def __init__(self, name: str) -> None:
        self.device = torch.device(torch.device(name).type, 0)
        if self.device.type == "mps" and torch.__version__ < "2.11":
            pytest.skip("On a Mac, vizaug requires torch 2.11.")
        self.refused: list[str] = []
        self.watch = lambda operator, result: result

    @contextlib.contextmanager
    def in_this_thread(self):
        with _Calls(self), _Operators(self):
            yield

    def run(self, func, args, kwargs):
        operands = list(_tensors((args, kwargs)))
        held = {id(each.host): each for each in operands if isinstance(each, GpuTensor)}
        target = kwargs.get("device")
        if not held and target != _META:
            return func(*args, **kwargs)
        self._check_call(func, args, operands)
        on_host = {name: _CPU if name == "device" else _unwrapped(each) for name, each in kwargs.items()}
        result = self.watch(func, func(*_unwrapped(args), **on_host))
        if target == _CPU or (func is aten.copy_.default and not isinstance(args[0], GpuTensor)):
            if func is aten._to_copy.default and result.dtype == torch.float64:
                self._check_dtype(func, result.dtype)  # MPS would convert before it copies
            return result
        return self._wrapped(func, result, held)

    def _wrapped(self, func, result, held):
        if isinstance(result, list | tuple):
            return type(result)(self._wrapped(func, each, held) for each in result)
        if not isinstance(result, Tensor):
            return result
        self._check_dtype(func, result.dtype)
        if (same := held.get(id(result))) is None:
            return GpuTensor(result, self)
        assert (same.shape, same.stride()) == (result.shape, result.stride()), f"Cannot simulate {func}"
        return same

    def _check_dtype(self, func, dtype):
        if self.device.type == "mps" and dtype in (torch.float64, torch.complex128):
            self.refuse(f"MPS has no {dtype}, which {func} gives")

    def _check_call(self, func, args, operands):
        strays = [each for each in operands if not isinstance(each, GpuTensor)]
        assert not any(each.is_meta for each in strays), f"Cannot simulate an operand of {func}"
        if func.overloadpacket in _INDEXING:
            strays = [each for each in strays if not any(each is index for index in args[1])]
        # A host scalar is passed by value, unless it is written to.
        if func.overloadpacket not in (aten.copy_, aten._to_copy) and any(
            each.ndim or (each is args[0] and func._schema.is_mutable) for each in strays
        ):
            self.refuse(f"{func} mixes tensors on {self.device} and on the CPU")
        name = func.name().removeprefix("aten::")
        if name in _kernel_table() and not has_kernel(name, self.device.type):
            self.refuse(f"{self.device.type} has no kernel for {name}")
        if self.device.type == "mps" and (lack := _lacking_on_mps(func, args)):
            self.refuse(f"MPS has no {lack}")

    def refuse(self, reason):
        self.refused.append(reason)
        raise NotImplementedError(reason)


def _lacking_on_mps(func, args) -> str | None:
    """What the table does not tell: arguments that a kernel refuses, and kernels that older torch lacks."""
    operator = func.overloadpacket
    if operator in _LACKING_ON_OLDER_MPS:
        return f"{func} in older torch"
    if operator in (aten.grid_sampler_2d, aten.grid_sampler_3d) and tuple(args[2:4]) != (0, 0):
        return "grid_sample in older torch, but for bilinear with zero padding"
    if operator is aten._adaptive_avg_pool2d and any(
        old % new for old, new in zip(args[0].shape[-2:], args[1], strict=True)
    ):
        return "adaptive pooling to a size that does not divide the input's"
    if operator in _FLOATS_ONLY_ON_MPS and not args[0].is_floating_point():
        return f"{func} for {args[0].dtype}"
    return None


class _Operators(TorchDispatchMode):
    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or the first call imports torch's compiler, which takes seconds

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return self._gpu.run(func, args, kwargs or {})


class _Calls(TorchFunctionMode):
    """Renames the device to "meta", before torch finds that it was built without it."""

    def __init__(self, gpu):
        super().__init__()
        self._type = gpu.device.type

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if func is Tensor.pin_memory:
            return args[0]
        kwargs.pop("pin_memory", None)
        if func is Tensor.cuda:
            func, args = Tensor.to, (args[0], "cuda")
        if func is Tensor.to:
            args = tuple(map(self._renamed, args))
        if "device" in kwargs:
            kwargs["device"] = self._renamed(kwargs["device"])
        # On "meta", torch would drop the numbers that it is given.
        if func is Tensor.new_tensor and isinstance(args[0], GpuTensor):
            func, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype, "device": _META} | kwargs
        if func in _FROM_DATA and kwargs.get("device") == _META and not isinstance(args[0], GpuTensor):
            return func(*args, **kwargs | {"device": _CPU}).to(_META)
        if func in (Tensor.__getitem__, Tensor.__setitem__) and isinstance(args[0], GpuTensor):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.as_tensor(each) if _is_array(each) else each for each in index)
            values = (each if isinstance(each, Tensor) else args[0].new_full((), each) for each in args[2:])
            args = (args[0], index, *values)
        _thread.is_inside_torch = True
        try:
            return func(*args, **kwargs)
        finally:
            _thread.is_inside_torch = False

    def _renamed(self, value):
        is_ours = isinstance(value, str | torch.device) and str(value).startswith(self._type)
        return _META if is_ours else value


def _is_array(index) -> bool:
    return isinstance(index, list | range) or (not isinstance(index, Tensor) and getattr(index, "ndim", 0))


def _tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            if isinstance(each, Tensor | list | tuple | dict):
                yield from _tensors(each)


def _unwrapped(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrapped, value))
    return value.host if isinstance(value, GpuTensor) else value
