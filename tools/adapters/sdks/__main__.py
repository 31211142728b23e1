"""Usage: python tools/adapters/sdks (python | vercel) (streamed | whole) (REQUEST | --worker)"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:1] = map(str, Path(__file__).resolve().parents[1:3])
    from sdks.backend import main

    if len(sys.argv) != 4:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
