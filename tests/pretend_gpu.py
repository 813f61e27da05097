"""A device that behaves as a GPU does towards careless code, on a machine that has none.

Its tensors say that they lie on `meta`, and keep their values on the processor. As on a GPU, an operation may not mix
them with other tensors than scalars and indices, and NumPy cannot read them until they are moved.
"""

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = torch.device("meta")
aten = torch.ops.aten
MAY_MIX = (aten.copy_, aten.index, aten.index_put_)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **layout)
        tensor.values_on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise RuntimeError("a tensor of the pretended GPU was used outside PretendGpu")


class PretendGpu(TorchDispatchMode):
    """With `most_rows`, a convolution of a larger batch runs out of memory."""

    def __init__(self, most_rows=None):
        super().__init__()
        self.most_rows = most_rows
        self.batches = []
        self.bytes_sent = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in pytree.tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        is_there = any(isinstance(each, OnDevice) for each in tensors)
        left_behind = [each for each in tensors if not isinstance(each, OnDevice) and each.ndim]
        if is_there and left_behind and function.overloadpacket not in MAY_MIX:
            raise RuntimeError(f"Expected all tensors of {function} to be on the same device")
        ends_there = torch.device(kwargs["device"]) == DEVICE if kwargs.get("device") is not None else is_there
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        if ends_there and not is_there:
            self.bytes_sent += sum(each.numel() * each.element_size() for each in tensors)
        if function.overloadpacket is aten.convolution and is_there:
            if self.most_rows and len(args[0]) > self.most_rows:
                raise torch.OutOfMemoryError("the pretended GPU is out of memory")
            self.batches.append(len(args[0]))
        plain_args, plain_kwargs = pytree.tree_map_only(OnDevice, lambda each: each.values_on_cpu, (args, kwargs))
        result = function(*plain_args, **plain_kwargs)
        if function.__name__.partition(".")[0].endswith("_"):
            return args[0]
        return pytree.tree_map_only(torch.Tensor, OnDevice, result) if ends_there else result
