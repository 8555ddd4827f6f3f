"""Damages as many files as there is time for. Each seed always gives the same file.

python -m tests.fuzzing.campaign --seconds 60 [--target onnx_graph] [MODEL ...]
"""

import argparse
import functools
import itertools
import logging
import resource
import signal
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from random import Random

from tests.fuzzing.originals import EXAMPLE
from tests.fuzzing.targets import TARGETS, model_file

SECONDS, BYTES = 10, 2 << 30
"""What the commands may take, all together, on one file."""


def _time_out(*_):
    raise TimeoutError(f"more than {SECONDS} seconds")


def outcome_of(target, seed):
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        return "ran" if target(Random(seed), Path(folder)) else "refused"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=[EXAMPLE])
    parser.add_argument("--target", choices=TARGETS, default=model_file.__name__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    target = TARGETS[arguments.target]
    if target is model_file:
        target = functools.partial(model_file, files=arguments.models)
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    signal.signal(signal.SIGPROF, _time_out)
    outcomes, end = Counter(), time.monotonic() + arguments.seconds
    for seed in itertools.takewhile(
        lambda _: time.monotonic() < end, itertools.count(arguments.first)
    ):
        try:
            outcomes[outcome_of(target, seed)] += 1
        except Exception:
            outcomes["failed"] += 1
            print(f"seed {seed}: {traceback.format_exc()}", flush=True)
    print(f"{outcomes.total()} files: {dict(outcomes)}")
    return bool(outcomes["failed"])


if __name__ == "__main__":
    raise SystemExit(main())
