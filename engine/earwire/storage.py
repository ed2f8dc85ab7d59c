"""The one way in which earwire's own files are written and read. Each is whole or absent."""

import base64
import errno
import json
import logging
import os
import re
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from earwire import windows
from earwire.shapes import Bool, UInt8

T = TypeVar("T")
# What reading a damaged file, or using what was read from it, can raise.
UNREADABLE: tuple[type[Exception], ...] = (OSError, SafetensorError, zlib.error, ValueError)
UNREADABLE += (LookupError, TypeError, AttributeError, RuntimeError)


def final_name(name: str) -> str:
    """Of the file that a draft of `replacing` was to become. Any other name is its own."""
    draft = re.fullmatch(r"\.(.+)\.[0-9a-f]{8}\.tmp", name)
    return draft[1] if draft else name


@contextmanager
def replacing(path: Path, durable: bool = True, patience: float | None = None) -> Iterator[Path]:
    """A draft that takes the place of `path` once it has been written without error.

    Args:
        path: the file.
        durable: whether it must outlast a power cut.
        patience: the most seconds to wait for a program that has it open, on Windows.
    """
    if fault := windows.name_fault(path.name):
        raise OSError(errno.EINVAL, f"{path} could not be written: {fault}")
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        draft.touch()
        usual = draft.stat().st_mode  # safetensors and compilers choose permissions of their own
        yield draft
        draft.chmod(usual)
        if durable:
            with windows.patiently(lambda: draft.open("rb+")) as file:
                os.fsync(file.fileno())
        windows.patiently(lambda: draft.replace(path), patience)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OSError(
            getattr(error, "errno", 0), f"{path} could not be written: {cause}"
        ) from error
    finally:
        with suppress(PermissionError):
            windows.remove(draft)


def spare(path: Path, read: Callable[[Path], T]) -> T | None:
    """From a file that can be made again. One that is damaged is named, and removed."""
    try:
        return read(path) if path.exists() else None
    except PermissionError:  # in use, which is no damage
        return None
    except UNREADABLE:
        logging.getLogger("earwire").warning("%s is damaged, and is being made again.", path)
        with suppress(PermissionError):
            windows.remove(path)
        return None


def write_bytes(path: Path, content: bytes, durable: bool = True) -> None:
    with replacing(path, durable) as draft:
        draft.write_bytes(content)


def _as_json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False).encode()


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    write_bytes(path, _as_json(value), durable)


def write_watched_json(path: Path, value: Any) -> None:
    """For a file that other processes keep reading. If Windows will not replace it, since one of
    them has it open, it is written over in one go. Spaces cover what is left of the old text."""
    content = _as_json(value)
    try:
        with replacing(path, durable=False, patience=0.1) as draft:
            draft.write_bytes(content)
    except PermissionError:
        with windows.patiently(lambda: path.open("rb+", buffering=0)) as file:
            file.write(content.ljust(os.fstat(file.fileno()).st_size))


def read_json(path: Path) -> Any:
    return json.loads(windows.patiently(lambda: path.read_text("utf-8")))


def write_tensors(path: Path, tensors: dict[str, Any], facts: Any = None) -> None:
    """Save arrays or tensors, and any JSON value with them."""
    arrays = {
        name: np.ascontiguousarray(x if isinstance(x, np.ndarray) else x.numpy(force=True))
        for name, x in tensors.items()
        if x is not None
    }
    with replacing(path) as draft:
        save_file(arrays, draft, {"facts": json.dumps(facts)})


def read_facts(path: Path) -> Any:
    """Opening the file checks its length against its header."""
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["facts"])


def tensor_names(path: Path) -> list[str]:
    with safe_open(path, "numpy") as file:
        return list(file.keys())


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], Any]:
    with safe_open(path, "numpy") as file:
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
        return arrays, json.loads(file.metadata()["facts"])


def pack_bits(mask: Bool[np.ndarray, "..."]) -> UInt8[np.ndarray, " byte"]:
    # Huffman coding alone suits scattered bits: it is both smaller and faster than matching.
    coder = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    packed = coder.compress(np.packbits(mask.ravel()).tobytes()) + coder.flush()
    return np.frombuffer(packed, np.uint8)


def unpack_bits(packed: UInt8[np.ndarray, " byte"], count: int) -> Bool[np.ndarray, " bit"]:
    size = (count + 7) // 8
    raw = zlib.decompressobj().decompress(packed.tobytes(), size + 1)
    if len(raw) != size:
        raise ValueError(f"a mask does not have {count} bits")
    return np.unpackbits(np.frombuffer(raw, np.uint8), count=count).view(bool)


def bits_as_text(mask: Bool[np.ndarray, "..."]) -> str:
    """For JSON. Unlike `pack_bits` it finds the long runs of zeros that an edge mask has."""
    return base64.b64encode(zlib.compress(np.packbits(mask.ravel()).tobytes())).decode()


def bits_from_text(text: str, count: int) -> Bool[np.ndarray, " bit"]:
    return unpack_bits(np.frombuffer(base64.b64decode(text), np.uint8), count)
