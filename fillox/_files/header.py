"""The header of a safetensors file: 8 bytes of length, then JSON. The data follows with no gap."""

import json
import os
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

from fillox._files.documents import require_keys, stored_table, typed
from fillox._files.entries import Outline
from fillox._parse.messages import unknown
from fillox.engine.core.checks import brief, within
from fillox.engine.core.dtypes import DTYPES
from fillox.engine.core.part import as_shape

MAX_HEADER_BYTES = 32 << 20
MAX_TENSORS = 100_000
METADATA = "__metadata__"

_NAMES = {
    "BOOL": "bool",
    "C64": "complex64",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{k[0].upper()}{bits}": f"{k}{bits}" for k in ("int", "uint") for bits in (8, 16, 32, 64)},
}
_CODES = {name: code for code, name in _NAMES.items()}


class Header(NamedTuple):
    outlines: list[Outline]
    """In the order of their data."""
    metadata: dict[str, str]
    size: int


def require_few_tensors(count: int) -> None:
    if count > MAX_TENSORS:
        raise ValueError(f"there are more tensors than the limit of {MAX_TENSORS:,}.")


def describe(outline: Outline) -> dict[str, Any]:
    return {"dtype": _CODES[outline.dtype.name], "shape": list(outline.shape)}


def compact(document: object) -> str:
    return json.dumps(document, separators=(",", ":"))


def encode_header(outlines: Sequence[Outline], metadata: dict[str, str]) -> bytes:
    table: dict[str, Any] = {METADATA: metadata}
    offset = 0
    for outline in outlines:
        table[outline.key] = describe(outline) | {"data_offsets": [offset, offset + outline.nbytes]}
        offset += outline.nbytes
    text = compact(table).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(
            f"a header would be larger than the limit of {MAX_HEADER_BYTES >> 20} MiB. "
            "Use smaller shards or shorter names."
        )
    return len(text).to_bytes(8, "little") + text


def read_header(file: BinaryIO) -> Header:
    """Raises unless the header accounts for every byte of the file."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(0)
    length = int.from_bytes(file.read(8), "little")
    if not 2 <= length <= file_size - 8:
        raise ValueError("it is damaged, unfinished or not safetensors: it has no whole header.")
    if length > MAX_HEADER_BYTES:
        raise ValueError(f"its header is larger than the limit of {MAX_HEADER_BYTES >> 20} MiB.")
    table = stored_table(file.read(length), "its header")
    metadata = typed("its metadata", table.pop(METADATA, {}), dict)
    for key, value in metadata.items():
        typed(f"{brief(key)} in its metadata", value, str)
    require_few_tensors(len(table))
    placed = sorted((_place(*item) for item in table.items()), key=lambda pair: pair[0])
    end, available = 0, file_size - 8 - length
    for offsets, outline in placed:
        if offsets != [end, end + outline.nbytes]:
            raise ValueError(f"it is damaged: tensor {brief(outline.key)} has wrong offsets.")
        end += outline.nbytes
        if end > available:
            raise ValueError(f"it is cut short, in tensor {brief(outline.key)}.")
    if end < available:
        raise ValueError(f"it is damaged: {available - end:,} bytes follow the last tensor.")
    return Header([outline for _, outline in placed], metadata, 8 + length)


def _place(key: str, fields: Any) -> tuple[list[int], Outline]:
    with within(f"its header is damaged at tensor {brief(key)}"):
        require_keys(typed("the entry", fields, dict), ("dtype", "shape", "data_offsets"))
        if typed("dtype", fields["dtype"], str) not in _NAMES:
            raise unknown("dtype", fields["dtype"], _NAMES)
        shape = as_shape(typed("shape", fields["shape"], list))
        offsets = [
            typed("an offset", x, int) for x in typed("offsets", fields["data_offsets"], list)
        ]
        return offsets, Outline(key, shape, DTYPES[_NAMES[fields["dtype"]]])
