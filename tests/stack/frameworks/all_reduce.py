"""Sums floats over all GPUs, with the RCCL and the HIP that the mock of PyTorch is bound to, and checks each value."""

import importlib
from ctypes import byref, c_float, c_int, c_size_t, c_void_p, sizeof

COUNT = 1000
FLOAT, SUM = 7, 0
TO_GPU, TO_HOST = 1, 2
torch = importlib.import_module("torch")


def call(name: str, *arguments: object) -> None:
    status = getattr(torch.lib, name)(*arguments)
    if status != 0:
        raise SystemExit(f"{name} returned {status}")


def value(rank: int, index: int) -> int:
    return (rank + 1) * index + rank


gpus = c_int()
call("hipGetDeviceCount", byref(gpus))
ranks = range(gpus.value)
communicators = (c_void_p * len(ranks))()
call("ncclCommInitAll", communicators, len(ranks), None)
Values = c_float * COUNT
size = c_size_t(sizeof(Values))
buffers = [c_void_p() for _ in ranks]
for rank in ranks:
    call("hipSetDevice", rank)
    call("hipMalloc", byref(buffers[rank]), size)
    call("hipMemcpy", buffers[rank], Values(*(value(rank, index) for index in range(COUNT))), size, TO_GPU)

call("ncclGroupStart")
for rank, buffer in enumerate(buffers):
    call("ncclAllReduce", buffer, buffer, c_size_t(COUNT), FLOAT, SUM, c_void_p(communicators[rank]), None)
call("ncclGroupEnd")

expected = [sum(value(rank, index) for rank in ranks) for index in range(COUNT)]
for rank in ranks:
    result = Values()
    call("hipSetDevice", rank)
    call("hipDeviceSynchronize")
    call("hipMemcpy", result, buffers[rank], size, TO_HOST)
    if list(result) != expected:
        raise SystemExit(f"GPU {rank} has wrong sums")
for communicator in communicators:
    call("ncclCommDestroy", c_void_p(communicator))
print(f"right sums on {len(ranks)} GPUs: {torch.message()}")
