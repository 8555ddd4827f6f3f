"""Starts the command line, whose imports take long enough to be interrupted."""

import sys

INTERRUPTED = 130


def main() -> int:
    try:
        from mcutool import cli

        return cli.main()
    except KeyboardInterrupt:
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
