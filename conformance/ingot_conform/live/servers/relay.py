"""The process of a stdio tool server. It only carries lines to and from the runner.

Run as `python -I -S relay.py PORT NUMBER`. It starts once for each case, so it imports almost
nothing. A line begins with a letter: `v` for a variable, `d` for the working directory, `m` for a
message, `e` for text on standard error, and `x` for the end.
"""

import _socket
import _thread
import os
import sys


def carry_input(runner: _socket.socket) -> None:
    try:
        with open(0, "rb", closefd=False) as messages:
            for line in messages:
                runner.sendall(b"m" + line.rstrip(b"\r\n") + b"\n")
        runner.sendall(b"x\n")
    except OSError:
        os._exit(1)


def shown(variable: str) -> str:
    """Return the variable's value if it is made up, or else "", since it may be a real secret."""
    value = os.environ[variable]
    return value if variable.startswith("INGOT_CONFORM_") or value.startswith("made-up-") else ""


def main(port: str, number: str) -> None:
    # Outside the backend's process group, only the runtime's own kill can cut the log short.
    if sys.platform != "win32" and os.getpgrp() != os.getpid():
        os.setsid()
    runner = _socket.socket()
    runner.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    runner.connect(("127.0.0.1", int(port)))
    variables = "".join(f"v{key}={shown(key)}".replace("\n", " ") + "\n" for key in os.environ)
    greeting = f"STDIO /mcp/{number} HTTP/1.1\r\n\r\n{variables}".encode(errors="replace")
    runner.sendall(greeting + b"d" + os.getcwdb().hex().encode() + b"\n")
    _thread.start_new_thread(carry_input, (runner,))
    pending = b""
    while data := runner.recv(2**16):
        *lines, pending = (pending + data).split(b"\n")
        for line in lines:
            if line[:1] == b"x":
                os._exit(int(line[1:]))
            output = (sys.stdout if line[:1] == b"m" else sys.stderr).buffer
            output.write(line[1:] + b"\n")
            output.flush()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        os._exit(1)  # The run is over, or the runtime has gone.
