import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parent.parent)
    from contrary.backend import main

    sys.exit(main(sys.argv[1:-1], sys.argv[-1]))
