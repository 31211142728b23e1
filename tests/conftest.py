import os

from support import SCRIPTS

# Tests name our commands as users do, whether or not the environment was activated.
os.environ["PATH"] = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
