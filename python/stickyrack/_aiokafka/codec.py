"""Kafka's wire format, from layouts in a short notation. aiokafka's own types differ by release.

A layout is a list of `name:type`. A type is a primitive, `[type]` or `[layout]`. `name@3` exists
from version 3 on, and `name@3-5` until version 5.
"""

import re
import struct
from collections.abc import Iterator, Mapping
from io import BytesIO
from types import SimpleNamespace
from typing import Any, NamedTuple

_NUMBERS = {
    name: struct.Struct(f">{code}")
    for name, code in {"bool": "?", "i8": "b", "i16": "h", "i32": "i", "i64": "q"}.items()
}
_UUID_BYTES = 16


class Field(NamedTuple):
    name: str
    first: int
    last: int
    # A primitive's name, or a structure's fields.
    kind: "str | list[Field]"
    is_array: bool


def parse(layout: str) -> list[Field]:
    return _fields(iter(re.findall(r"[\w@-]+:\[\w+\]|[\w@-]+:\[|[\w@-]+:\w+|\]", layout)))


def _fields(tokens: Iterator[str]) -> list[Field]:
    fields = []
    while (token := next(tokens, "]")) != "]":
        head, kind = token.split(":")
        name, _, versions = head.partition("@")
        first, _, last = versions.partition("-")
        content = _fields(tokens) if kind == "[" else kind.strip("[]")
        fields.append(Field(name, int(first or 0), int(last or 32767), content, kind[0] == "["))
    return fields


class Writer(bytearray):
    def __init__(self, version: int, is_flexible: bool) -> None:
        self._version = version
        self._is_flexible = is_flexible

    def structure(self, fields: list[Field], values: Mapping[str, Any]) -> None:
        for name, first, last, kind, is_array in fields:
            if first <= self._version <= last:
                if is_array:
                    self._length(len(values[name]), "i32")
                for value in values[name] if is_array else [values[name]]:
                    self._value(kind, value)
        if self._is_flexible:
            self.append(0)

    def _value(self, kind: str | list[Field], value: Any) -> None:
        if isinstance(kind, list):
            self.structure(kind, value)
        elif kind in _NUMBERS:
            self.extend(_NUMBERS[kind].pack(value))
        elif kind == "uuid":
            self.extend(value.to_bytes(_UUID_BYTES, "big"))
        else:
            data = value.encode() if isinstance(value, str) else value
            self._length(-1 if data is None else len(data), "i16" if kind == "str" else "i32")
            self.extend(data or b"")

    def _length(self, length: int, classic: str) -> None:
        if not self._is_flexible:
            return self._value(classic, length)
        rest = length + 1
        while rest > 127:
            self.append(rest & 127 | 128)
            rest >>= 7
        self.append(rest)


class Reader:
    """A field that the version lacks reads as None. A null array or null bytes read as empty."""

    def __init__(self, data: BytesIO, version: int, is_flexible: bool) -> None:
        self._data = data
        self._version = version
        self._is_flexible = is_flexible

    def structure(self, fields: list[Field]) -> Any:
        values: dict[str, Any] = {}
        for name, first, last, kind, is_array in fields:
            if not first <= self._version <= last:
                values[name] = None
            elif is_array:
                values[name] = [self._value(kind) for _ in range(self._length("i32"))]
            else:
                values[name] = self._value(kind)
        for _ in range(self._varint() if self._is_flexible else 0):
            self._varint()
            self._take(self._varint())
        return SimpleNamespace(**values)

    def _value(self, kind: str | list[Field]) -> Any:
        if isinstance(kind, list):
            return self.structure(kind)
        if number := _NUMBERS.get(kind):
            return number.unpack(self._data.read(number.size))[0]
        if kind == "uuid":
            return int.from_bytes(self._take(_UUID_BYTES), "big")
        if kind == "bytes":
            return self._take(max(0, self._length("i32")))
        length = self._length("i16")
        return None if length < 0 else self._take(length).decode()

    def _length(self, classic: str) -> int:
        return self._varint() - 1 if self._is_flexible else int(self._value(classic))

    def _varint(self) -> int:
        value = shift = 0
        while (byte := self._take(1)[0]) > 127:
            value |= (byte & 127) << shift
            shift += 7
        return value | byte << shift

    def _take(self, size: int) -> bytes:
        if len(data := self._data.read(size)) != size:
            raise ValueError("the broker's reply is cut short")
        return data
