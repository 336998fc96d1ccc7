"""CRC32C, spelled as Cloud Storage lists it, so that a file can be compared with an object there."""

import base64

import google_crc32c

from prebake.core.storage import Location

_BLOCK_BYTES = 1 << 20  # the least for which the library lets other threads run


def spelled(crc32c: int) -> str:
    return base64.b64encode(crc32c.to_bytes(4, "big")).decode()


def crc32c_of(file: Location) -> str:
    crc32c = 0
    with file.open() as stream, file.access("read"):
        while block := stream.read(_BLOCK_BYTES):
            crc32c = google_crc32c.extend(crc32c, block)
    return spelled(crc32c)
