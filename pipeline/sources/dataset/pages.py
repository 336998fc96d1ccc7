"""The pages of a column chunk, read as `parquet.thrift` and Thrift's compact protocol lay them out.

Only the usual kinds are known. Anything else, damage included, raises `Unproved`, and is left to pyarrow.
"""

import zlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa

PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY = 0, 2, 3, 8  # enum Encoding
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3  # enum PageType
_TRUE, _FALSE, _I32, _I64, _BINARY, _STRUCT = 1, 2, 5, 6, 8, 12  # the compact protocol's types
_CODECS = {"SNAPPY": "snappy", "ZSTD": "zstd", "GZIP": "gzip", "BROTLI": "brotli", "LZ4": "lz4_raw"}
_BLOCK_BYTES = 4 << 20
_LONGEST_HEADER = 32 << 10
_LARGEST_PAGE = 128 << 20

Fields = dict[int, Any]  # a struct's values by field number


class Unproved(Exception):
    """The stored bytes do not show that the lists are equal. They may be, all the same."""


class Content(NamedTuple):
    """What a data page holds. Both kinds of level are in the RLE/bit-packed hybrid."""

    repetition: bytes
    definition: bytes
    encoding: int
    values: bytes
    first_value: int  # where they start in `values`


class Page(NamedTuple):
    """`struct PageHeader` without its statistics, and the bytes that follow it. Equal pages have the same content."""

    type: int
    size: int  # uncompressed
    crc: int | None
    entries: int  # num_values
    encoding: int
    levels: tuple[int, int]  # of definition and repetition: in version 1 their encodings, in version 2 their sizes
    codec: str
    stored: bytes

    @property
    def is_dictionary(self) -> bool:
        return self.type == _DICTIONARY_PAGE

    @property
    def is_indexed(self) -> bool:
        """Whether its values are positions in the dictionary."""
        return self.type != _DICTIONARY_PAGE and self.encoding in (PLAIN_DICTIONARY, RLE_DICTIONARY)

    def content(self) -> Content:
        if self.crc is not None and zlib.crc32(self.stored) != self.crc & 0xFFFFFFFF:
            raise Unproved
        return self._version_2() if self.type == _DATA_PAGE_V2 else self._version_1()

    def _version_1(self) -> Content:
        """All is compressed, and each kind of level starts with its size. A dictionary page has no levels."""
        encoding, data = self.encoding, _decompressed(self.stored, self.size, self.codec)
        if self.type == _DICTIONARY_PAGE:
            return Content(b"", b"", PLAIN if encoding == PLAIN_DICTIONARY else encoding, data, 0)
        middle = 4 + int.from_bytes(data[:4], "little")
        end = middle + 4 + int.from_bytes(data[middle : middle + 4], "little")
        if self.levels != (RLE, RLE) or end > len(data):
            raise Unproved
        return Content(data[4:middle], data[middle + 4 : end], encoding, data, end)

    def _version_2(self) -> Content:
        """The levels' sizes are in the header, and only the values may be compressed."""
        (definition_size, repetition_size), stored = self.levels, self.stored
        end = repetition_size + definition_size
        if not 0 <= repetition_size <= end <= min(len(stored), self.size):
            raise Unproved
        values = _decompressed(stored[end:], self.size - end, self.codec)
        return Content(stored[:repetition_size], stored[repetition_size:end], self.encoding, values, 0)


def _page(header: Fields, stored: bytes, codec: str) -> Page:
    if (kind := header[1]) == _DICTIONARY_PAGE:
        own = header[7]  # dictionary_page_header
        encoding, levels = own[2], (0, 0)
    elif kind == _DATA_PAGE:
        own = header[5]  # data_page_header
        encoding, levels = own[2], (own[3], own[4])
    elif kind == _DATA_PAGE_V2:
        own = header[8]  # data_page_header_v2, whose field 7 is is_compressed
        encoding, levels, codec = own[4], (own[5], own[6]), codec if own.get(7, True) else "UNCOMPRESSED"
    else:
        raise Unproved
    if own[1] < 0 or not 0 <= header[2] <= _LARGEST_PAGE:
        raise Unproved
    return Page(kind, header[2], header.get(4), own[1], encoding, levels, codec, stored)


def read_pages(read: Callable[[int, int], bytes], start: int, stop: int, codec: str) -> Iterator[Page]:
    """The pages in bytes [start, stop) of a file, of which about a block is held at a time."""
    block, offset = b"", 0  # `start` is where the block ends
    while offset < len(block) or start < stop:
        if len(block) - offset < _LONGEST_HEADER and start < stop:
            block, offset = block[offset:] + read(start, min(stop, start + _BLOCK_BYTES)), 0
            start += _BLOCK_BYTES
        header, offset = read_struct(block, offset)
        size = header[3]  # compressed_page_size
        if (lacking := offset + size - len(block)) > 0 and start + lacking <= stop:
            block, offset = block[offset:] + read(start, start + lacking), 0
            start += lacking
        if not 0 <= size <= len(block) - offset:
            raise Unproved
        yield _page(header, block[offset : offset + size], codec)
        offset += size


def read_struct(data: bytes, offset: int, depth: int = 0) -> tuple[Fields, int]:
    """A struct without its binary fields, and where it ends.

    Each field starts with a byte that has the step in field number above, and the type below. 0 ends the struct.
    """
    fields: Fields = {}
    number = 0
    while head := data[offset]:
        number += head >> 4
        kind = head & 15
        if head < 16:  # a field number that is spelled out
            raise Unproved
        if kind in (_I32, _I64, _BINARY):
            if (value := data[offset + 1]) < 0x80:
                offset += 2
            else:
                value, offset = read_varint(data, offset + 1)
            if kind == _BINARY:
                offset += value
            else:
                fields[number] = value >> 1 ^ -(value & 1)  # zigzag
        elif kind in (_TRUE, _FALSE):
            fields[number], offset = kind == _TRUE, offset + 1
        elif kind == _STRUCT and depth < 2:
            fields[number], offset = read_struct(data, offset + 1, depth + 1)
        else:
            raise Unproved
    return fields, offset + 1


def read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """The number at `offset`, stored seven bits to a byte from the lowest up, and where it ends."""
    value = shift = 0
    while (byte := data[offset]) >= 0x80:
        value |= (byte - 0x80) << shift
        offset, shift = offset + 1, shift + 7
        if shift > 63:
            raise Unproved
    return value | byte << shift, offset + 1


def _decompressed(stored: bytes, size: int, codec: str) -> bytes:
    if codec == "UNCOMPRESSED" or not stored:
        if len(stored) != size:
            raise Unproved
        return stored
    # pyarrow does not say how much it wrote. Snappy states it; for the others, a byte less must be too little.
    if read_varint(stored, 0)[0] != size if codec == "SNAPPY" else size and _fits(stored, size - 1, codec):
        raise Unproved
    try:
        return _codec(codec).decompress(stored, size, asbytes=True)
    except (OSError, pa.ArrowInvalid):
        raise Unproved from None


def _fits(stored: bytes, size: int, codec: str) -> bool:
    if codec == "ZSTD":  # pyarrow itself insists on the exact size.
        return False
    try:
        _codec(codec).decompress(stored, size)
    except (OSError, pa.ArrowInvalid):
        return False
    return True


@cache
def _codec(name: str) -> pa.Codec:
    return pa.Codec(_CODECS[name])
