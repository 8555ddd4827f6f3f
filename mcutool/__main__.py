import sys

from mcutool.cli import main

sys.exit(main())
