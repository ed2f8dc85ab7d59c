"""CPU kernels in C, compiled on first use. Every one has a PyTorch twin for other cases."""

import ctypes
import hashlib
import logging
import os
import platform
import shlex
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from earwire import windows
from earwire.home import folder
from earwire.storage import read_tensors, spare, write_bytes, write_tensors

_HERE = Path(__file__).parent
# Not -ffast-math: linking with it changes the floating-point mode of the whole process.
_FLAGS = ["-O3", "-march=native", "-fno-math-errno", "-fno-trapping-math", "-fPIC", "-shared"]
# Without OpenMP (Apple's clang) the kernels still beat their twins, on one core.
_THREADING = ("-fopenmp", "-fopenmp-simd")
_LOADED_WITHIN_SECONDS = 3600


def _remove_copies(kernels: Path) -> None:
    """Windows does not delete a library that is loaded, so each process leaves its copy behind."""
    for copy in kernels.glob("tmp*/kernels.so"):
        with suppress(OSError):
            if time.time() - copy.stat().st_mtime > _LOADED_WITHIN_SECONDS:
                copy.unlink()
                copy.parent.rmdir()


@cache
def _library(compiler: str) -> ctypes.CDLL | None:
    sources = sorted(_HERE.glob("*.c"))
    # -march=native: a home shared between machines needs one build for each.
    machine = [platform.node(), platform.machine(), torch.backends.cpu.get_cpu_capability()]
    text = [file.read_text("utf-8") for file in sorted(_HERE.glob("*.[ch]"))]
    # Compilers keep to half-width vectors unless asked.
    flags = [*_FLAGS, "-mprefer-vector-width=512"] if "AVX512" in machine else _FLAGS
    key = hashlib.sha256(repr([compiler, flags, machine, text]).encode()).hexdigest()[:16]
    built = folder("cache", "kernels") / f"{key}.safetensors"
    _remove_copies(built.parent)
    # On Windows a backslash is part of a path, and no escape.
    program = shlex.split(compiler.replace("\\", "/") if windows.IS_WINDOWS else compiler)
    for threading in _THREADING:
        try:
            # Kept in a form that shows a cut, which in a library would end the process.
            code = spare(built, lambda path: read_tensors(path)[0]["code"])
            with tempfile.TemporaryDirectory(
                dir=built.parent, ignore_cleanup_errors=True
            ) as scratch:
                file = Path(scratch, "kernels.so")
                if code is None:
                    command = [*program, *flags, threading, *sources, "-o", file]
                    subprocess.run([*map(str, command), "-lm"], check=True, capture_output=True)
                else:
                    write_bytes(file, code.tobytes(), durable=False)
                loaded = ctypes.CDLL(str(file))
                if code is None:  # only now, since a build may need an OpenMP that cannot be found
                    write_tensors(built, {"code": np.fromfile(file, np.uint8)})
                return loaded
        except (OSError, subprocess.CalledProcessError):
            continue
    logging.getLogger("earwire").warning(
        "No working C compiler (%s): searches on the CPU will be slower.", compiler
    )
    return None


def library() -> ctypes.CDLL | None:
    return _library(os.environ.get("CC", "cc"))


def serves(tensor: Tensor) -> bool:
    """Whether the kernels can work on this tensor."""
    return tensor.device.type == "cpu" and tensor.dtype == torch.float32 and library() is not None


Argument = Tensor | int | float | None


def _converted(argument: Argument) -> object:
    if isinstance(argument, Tensor):
        if not argument.is_contiguous():
            raise ValueError("Kernels need contiguous tensors.")
        return ctypes.c_void_p(argument.data_ptr())
    if argument is None:
        return ctypes.c_void_p()
    return ctypes.c_float(argument) if isinstance(argument, float) else ctypes.c_int64(argument)


def call(name: str, /, *arguments: Argument, **named: Argument) -> None:
    """Run a kernel. Tensors go as pointers, ints as `int64_t` and floats as `float`.

    C takes its arguments by position. Those that are `named`, for the reader, follow in order.
    """
    kernels = library()
    assert kernels is not None
    failures = kernels.scratch_failures()
    getattr(kernels, name)(*map(_converted, (*arguments, *named.values())))
    if kernels.scratch_failures() != failures:
        raise MemoryError(f"{name} found no scratch memory")
