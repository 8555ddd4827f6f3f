"""The cases that the `onnx` package generates. Each passes or is refused by name; none is wrong."""

import re
import warnings
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import mcutool

CLAIMED = [name for name in mcutool.onnx_operators() if "." not in name]
WITH_NO_CASE_THAT_RUNS = {"Loop"}  # It slices by the counter. Other tests cover it.


def collect():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        from onnx.backend.test.case.node import collect_testcases

        found = collect_testcases()
    cases = defaultdict(list)
    for case in found:
        if len(case.model.graph.node) == 1 and "_expanded" not in case.name:
            cases[case.model.graph.node[0].op_type].append(case)
    return cases


@pytest.fixture(scope="module")
def cases():
    return collect()


def as_array(given):
    """Some operators have cases only in float64, so those are run in float32."""
    array = numpy_helper.to_array(given) if isinstance(given, onnx.TensorProto) else given
    return array.astype(np.float32) if getattr(array, "dtype", None) == np.float64 else array


def with_constants(case, inputs, first):
    """The cases make everything an input. Real files hold weights and shapes as constants."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for kind in (each.type.tensor_type for each in model.graph.input):
        if kind.elem_type == onnx.TensorProto.DOUBLE:
            kind.elem_type = onnx.TensorProto.FLOAT
    for declared, values in list(zip(model.graph.input, inputs, strict=True))[first:]:
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), declared.name))
    return model.SerializeToString()


def outcome(case):
    """None if it passes, and otherwise why it was refused."""
    inputs, expected = (list(map(as_array, side)) for side in case.data_sets[0])
    is_plain = all(isinstance(each, np.ndarray | np.generic) for each in inputs)
    count = len(inputs)
    for live in (
        sorted({count, min(count, 3), min(count, 1)}, reverse=True) if is_plain else [count]
    ):
        try:
            model = mcutool.load(with_constants(case, inputs, live))
            actual = mcutool.Simulator(model).invoke(*inputs[:live])
        except mcutool.UnsupportedError as error:
            refusal = error.cause
            continue
        for have, want in zip(actual, expected, strict=True):
            assert (have.dtype, have.shape) == (want.dtype, want.shape), case.name
            if want.dtype.kind == "f":
                np.testing.assert_allclose(have, want, case.rtol, 1e-5, err_msg=case.name)
            else:
                np.testing.assert_array_equal(have, want, err_msg=case.name)
        return None
    return refusal


@pytest.mark.parametrize("operator", CLAIMED)
def test_each_case_passes_or_is_refused(cases, operator, record_property):
    refusals = [outcome(case) for case in cases[operator]]
    for text in filter(None, refusals):
        assert re.search(r"\n  \w+ '.*': |has an input, '", text)
    record_property("passed", refusals.count(None))
    record_property("refused", len(refusals) - refusals.count(None))
    assert None in refusals or operator in WITH_NO_CASE_THAT_RUNS
