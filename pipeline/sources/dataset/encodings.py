"""Parquet's encodings, read only as far as it takes to see that the values repeat.

Each reader's `repeated(count, period)` passes over the next `count` values and gives the first `period` of them, or
all if there are fewer. It raises `Unproved` unless every value equals the one `period` before it.
"""

import struct
from collections.abc import Sequence
from typing import Any

from prebake.pipeline.sources.dataset.pages import Unproved, read_varint

_VALUES_PER_RUN = 48  # Looking at a run costs about as much as pyarrow takes to decode this many values.
_SIZE = struct.Struct("<I").unpack_from


class Hybrid:
    """The RLE/bit-packed hybrid: runs that each repeat one value, or pack groups of eight, `width` bits to a value."""

    __slots__ = ("_bit", "_data", "_left", "_offset", "_packed", "_value", "_width")

    def __init__(self, data: bytes, offset: int, width: int) -> None:
        if width > 32:
            raise Unproved
        self._data, self._offset, self._width = data, offset, width  # `offset` is that of the next run
        self._left = self._value = self._bit = 0  # of this run: how many values are left, and the value or its place
        self._packed: bytes | bytearray | None = None

    def ones(self, most: int) -> int:
        """Pass over up to `most` values of width 1 for as long as they are 1, and say how many were."""
        count = 0
        while count < most:
            if not self._left:
                self._next_run(0)
            length = min(self._left, most - count, most if self._packed is None else 64)
            if self._packed is None:
                found = length * self._value
            else:
                bits = self._bits(self._packed, length)
                found = (bits ^ (bits + 1)).bit_length() - 1
            count, self._left, self._bit = count + found, self._left - found, self._bit + found
            if found < length:
                break
        return count

    def repeated(self, count: int, period: int) -> list[int]:
        if not (width := self._width):
            return [0] * min(count, period)
        if not self._left:
            self._next_run(count)
        if self._packed is None and self._left >= count:
            self._left -= count
            return [self._value] * min(count, period)
        latest, mask, size = self._latest(count, period), (1 << width) - 1, min(count, period)
        values = [latest >> shift & mask for shift in range(0, size * width, width)]
        turn = -count % size
        return values[turn:] + values[:turn]

    def _latest(self, count: int, period: int) -> int:
        """The bits of the last `period` values. Those of each run are joined on, and must repeat what is there."""
        width = self._width
        period_bits, mask = period * width, (1 << width) - 1
        latest = held = position = 0
        visited: dict[int, tuple[int, int]] = {}  # the offset and position of runs, by their place in the period
        for _ in range(count // _VALUES_PER_RUN + 64):
            if not self._left and position < count:
                if earlier := visited.get(position % period):
                    position = self._skip_cycles(*earlier, position, count)
                if position < count:
                    visited[position % period] = self._offset, position
                    self._next_run(count - position)
            if position == count:
                return latest
            length = self._left if self._left < count - position else count - position
            if (packed := self._packed) is None:
                # More than a period of one value says no more than a period of it does.
                bits = length * width if length < period else period_bits
                run = ((1 << bits) - 1) // mask * self._value
            else:
                length, compared = (length, length) if length < 10 * period + 16 else self._fold(packed, length, period)
                bits = compared * width
                run = self._bits(packed, bits)
                self._bit += length * width
            self._left -= length
            latest, held, position = latest | run << held, held + bits, position + length
            if (surplus := held - period_bits) > 0:
                if latest >> period_bits != latest & (1 << surplus) - 1:
                    raise Unproved
                latest, held = latest >> surplus, period_bits
        raise Unproved

    def _fold(self, packed: bytes | bytearray, length: int, period: int) -> tuple[int, int]:
        """Eight periods fill whole bytes, so a long packed run can be compared with itself byte by byte.

        Gives how many values that covered, and how many at the front stand for them all, being whole periods fewer.
        """
        length -= (self._bit // self._width + length) % 8
        first, stop, lag = (self._bit + 7) // 8, (self._bit + length * self._width) // 8, period * self._width
        if stop > len(packed) or not packed.startswith(memoryview(packed)[first : stop - lag], first + lag):
            raise Unproved
        return length, length - (length - 8 * period - 8) // period * period

    def _skip_cycles(self, last_offset: int, last_position: int, position: int, count: int) -> int:
        """Back at the same place in the period, the same bytes give the same values, and need no second look."""
        data, size, length = self._data, self._offset - last_offset, position - last_position
        most = (count - position) // length
        for cycles in (most, most - 1):  # The last one may differ, as it borders on other values.
            same = memoryview(data)[last_offset : last_offset + cycles * size]
            if cycles > 0 and data.startswith(same, self._offset):
                self._offset += cycles * size
                return position + cycles * length
        return position

    def _next_run(self, wanted: int) -> None:
        """Writers cut long packed runs into equal ones. Up to `wanted` values of them are joined again."""
        data, offset, width = self._data, self._offset, self._width
        header, start = (data[offset], offset + 1) if data[offset] < 0x80 else read_varint(data, offset)
        if header < 2:
            raise Unproved
        if not header & 1:
            self._packed, self._left, self._offset = None, header >> 1, start + (width + 7) // 8
            self._value = data[start] if width <= 8 else int.from_bytes(data[start : self._offset], "little")
            if self._value >> width or self._offset > len(data):
                raise Unproved
            return
        stride = start - offset + (header >> 1) * width
        self._packed, self._left, self._bit, self._offset = data, 8 * (header >> 1), 8 * start, offset + stride
        if start == offset + 1 and self._offset < len(data) and data[self._offset] == header:
            headers = data[offset : offset + wanted // self._left * stride : stride]
            if (runs := len(headers) - len(headers.lstrip(headers[:1]))) > 1:
                self._packed = bytearray(data[offset : offset + runs * stride])
                del self._packed[::stride]
                self._left, self._bit, self._offset = runs * self._left, 0, offset + runs * stride
        if self._packed is data:  # so that places are counted from a group's start
            self._packed, self._bit = data[start : self._offset], 0

    def _bits(self, packed: bytes | bytearray, bits: int) -> int:
        if (stop := (self._bit + bits + 7) >> 3) > len(packed):
            raise Unproved
        return int.from_bytes(packed[self._bit >> 3 : stop], "little") >> (self._bit & 7) & (1 << bits) - 1


class Indexed:
    """RLE_DICTIONARY: a byte with the width, and then positions in the dictionary, in the hybrid."""

    def __init__(self, data: bytes, offset: int, dictionary: Sequence[Any]) -> None:
        self._positions, self._dictionary = Hybrid(data, offset + 1, data[offset]), dictionary

    def repeated(self, count: int, period: int) -> list[Any]:
        return list(map(self._dictionary.__getitem__, self._positions.repeated(count, period)))


class Plain:
    """PLAIN: numbers of one `struct` format, or if there is none, texts that each start with their size."""

    def __init__(self, data: bytes, offset: int, number_format: str | None) -> None:
        self._data, self._offset, self._format = data, offset, number_format

    def repeated(self, count: int, period: int) -> list[Any]:
        data, start = self._data, self._offset
        values, ends = self._values(min(count, period))
        size = ends[-1] - start
        self._offset = stop = ends[-1] if count <= period else count // period * size + ends[count % period]
        if stop > len(data) or not data.startswith(memoryview(data)[start : stop - size], start + size):
            raise Unproved
        return values

    def _values(self, count: int) -> tuple[list[Any], list[int] | range]:
        """The next values; and where each starts, and the last one ends."""
        data, end = self._data, self._offset
        if self._format:
            size = struct.calcsize(self._format)
            return [*struct.unpack_from(f"<{count}{self._format}", data, end)], range(end, end + count * size + 1, size)
        values, ends = [], [end]
        for _ in range(count):
            start = end + 4
            end = start + _SIZE(data, end)[0]
            values.append(data[start:end].decode())
            ends.append(end)
        return values, ends
