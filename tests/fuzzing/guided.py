"""Runs atheris, which follows coverage, on the reader and the compiler. It stops at a failure.

python -m tests.fuzzing.guided FOLDER -max_total_time=240

FOLDER keeps the files that reached new code, and may start with models of your own.
"""

import contextlib
import logging
import sys
import tempfile
import warnings
from pathlib import Path
from random import Random

import atheris

_FOLLOWED = ("formats", "graph", "shapes", "ops", "passes")


def main():
    # Only what is imported here is instrumented, and the rest runs at full speed.
    with atheris.instrument_imports(include=[f"mcutool.{name}" for name in _FOLLOWED]):
        from mcutool.formats.writer import write_bytes
        from tests.fuzzing.commands import try_commands
        from tests.fuzzing.damage import damage
        from tests.fuzzing.originals import OPERATORS, one_layer

    def mutate(content, largest, seed):
        if seed % 4:
            with contextlib.suppress(Exception):  # Earlier damage may have left it no fields.
                return damage(content, Random(seed))[:largest]
        return atheris.Mutate(content, largest)

    def try_one(content):
        with tempfile.TemporaryDirectory() as folder:
            try_commands(content, Path(folder))

    kept = Path(sys.argv[1])
    kept.mkdir(exist_ok=True)
    for operator in OPERATORS:
        (kept / operator.name).write_bytes(write_bytes(one_layer(operator, Random(0))))
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    limits = ["-timeout=10", "-rss_limit_mb=2048"]
    atheris.Setup([*sys.argv, *limits], try_one, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
