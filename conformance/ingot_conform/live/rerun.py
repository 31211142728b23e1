"""What the `rerun.sh` of a live case runs: the backend's command, with the servers restarted.

The command's last argument is the kept request. The `traffic.json` beside it is replaced.
"""

import os
import subprocess
import sys

from ingot_conform.backend import command_line, keys
from ingot_conform.live import stage
from ingot_conform.live.script import parse_script
from ingot_conform.live.servers import Servers
from ingot_conform.suite import layout
from ingot_ref.errors import IngotError
from ingot_ref.io import files
from ingot_ref.io.text import printable


def main(argv: list[str]) -> int:
    folder = os.path.dirname(argv[-1])
    with files.naming(path := os.path.join(folder, layout.SCRIPT)):
        script = parse_script(files.read_text(path))
    environment = keys.environment(command_line.environment())
    lines: list[bytes] = []
    servers = Servers(script, lambda: lines, lambda: child.terminate(), folder)
    with servers, files.naming(argv[0]):
        stage.point_at(folder, script, servers.port)
        with subprocess.Popen(argv, stderr=subprocess.PIPE, env=environment) as child:
            for line in child.stderr or ():
                lines.append(line)
                sys.stderr.buffer.write(line)
                sys.stderr.buffer.flush()
    files.write_atomically(os.path.join(folder, stage.TRAFFIC), stage.traffic(servers.log))
    return child.returncode


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except IngotError as error:
        sys.exit(f"error: {printable(str(error))}")
