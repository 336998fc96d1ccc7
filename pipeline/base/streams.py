"""Telling a pipe, a terminal or an open descriptor from a file that stays where it is."""

import os
import stat

from prebake.core.storage import Location

_MAX_LINKS = 40


def is_stream(place: Location) -> bool:
    mode = os.stat(place.url).st_mode if place.is_local and os.path.exists(place.url) else 0
    return descriptor(place) is not None or stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)


def descriptor(place: Location) -> int | None:
    """The open file of this process that a path such as /dev/stdout stands for, whatever it is redirected to."""
    path = place.url
    for _ in range(_MAX_LINKS if place.is_local else 0):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None
