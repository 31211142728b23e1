import os
import signal
import sys

from support import SCRIPTS

# Tests name our commands as users do, whether or not the environment was activated.
os.environ["PATH"] = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"

# A background job or `nohup` leaves these ignored, and the commands under test inherit that.
if sys.platform != "win32":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
