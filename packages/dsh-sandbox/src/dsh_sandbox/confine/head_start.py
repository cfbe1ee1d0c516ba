"""Set a sandbox up by the last call's blueprint, while the present one is being made.

The two are nearly always equal. The command starts only when they have proved so, or else in a new sandbox.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cache
from typing import TypeVar

from .backend import Blueprint

T = TypeVar("T")
_MAX_REMEMBERED = 16

_last: OrderedDict[Hashable, Blueprint] = OrderedDict()
_lock = threading.Lock()


class _Outdated(Exception):
    pass


def run(
    key: Hashable, make: Callable[[], Blueprint], attempt: Callable[[Blueprint, Callable[[], None]], T]
) -> T:
    """`attempt` runs the command under a blueprint, and calls its second argument before it starts."""
    with _lock:
        guess = _last.pop(key, None)
    present = cache(make)
    guess = guess or present()

    def confirm() -> None:
        if present() != guess:
            raise _Outdated

    try:
        result = attempt(guess, confirm)
    except _Outdated:
        result = attempt(present(), lambda: None)
    # Only now, or a blueprint that can't be set up would fail the next call too, before it is compared.
    with _lock:
        _last[key] = present()
        if len(_last) > _MAX_REMEMBERED:
            _last.popitem(last=False)
    return result
