from dataclasses import replace

import pytest

import mcutool
from mcutool.options.settings import DEFAULTS
from tests.helpers.chains import bits, run_chain, run_whole
from tests.helpers.maker import save


@pytest.fixture
def split(tmp_path):
    """Splits a graph, and checks that its parts give the same bits for each sample in turn."""

    def check(graph, samples, settings=DEFAULTS, **how):
        model, folder = save(graph, tmp_path / "model.circle"), tmp_path / "parts"
        result = mcutool.split(model, folder, settings=settings, **how)
        chained = run_chain(folder, samples, replace(settings, shapes={}))
        assert bits(chained) == bits(run_whole(model, samples, settings))
        return result

    return check
