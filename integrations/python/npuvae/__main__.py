"""The `npuvae` command, for those who installed it with pip."""

import os
import signal
import sys

from npuvae._compiler import find_program
from npuvae._errors import Error


def main() -> None:
    try:
        program = find_program()
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # For setup-npu, since the PATH may have no Python or an older one.
    os.environ.setdefault("NPUVAE_PYTHON", sys.executable)
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
