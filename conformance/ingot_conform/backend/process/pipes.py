"""Reading a pipe with a deadline, for which the standard library has no portable call."""

import os
import sys

_CHUNK_BYTES = 2**16

if sys.platform == "win32":
    import _winapi
    import msvcrt
    import time

    def _is_ready(pipe: int, seconds: float) -> bool:
        until = time.monotonic() + seconds
        try:
            while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0]:
                if time.monotonic() > until:
                    return False
                time.sleep(0.001)
        except BrokenPipeError:
            pass
        return True

else:
    import select

    def _is_ready(pipe: int, seconds: float) -> bool:
        poller = select.poll()
        poller.register(pipe, select.POLLIN)
        return bool(poller.poll(seconds * 1000))


def read_within(pipe: int, seconds: float) -> bytes | None:
    """Return what there is to read: nothing at the end, and `None` if nothing came in time."""
    return os.read(pipe, _CHUNK_BYTES) if _is_ready(pipe, seconds) else None
