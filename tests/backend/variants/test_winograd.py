import pytest

from mcutool.backend.variants.dsp.winograd import WinogradDsp
from mcutool.targets.cpu import find_cpu
from tests.backend.variants.choice import fastest_routine
from tests.backend.variants.convolutions import layer, same

M4 = find_cpu("cortex-m4")
AXIS = same(16, 3)


def test_it_needs_leave_to_spend_memory():
    kernel = layer(AXIS, AXIS, 32, 32).kernel()
    assert isinstance(fastest_routine(kernel, M4, allow_costly=True), WinogradDsp)
    assert not isinstance(fastest_routine(kernel, M4), WinogradDsp)


@pytest.mark.parametrize(
    "case",
    [
        layer(same(16, 3, stride=2), AXIS, 32, 32),
        layer(AXIS, same(16, 3, dilation=2), 32, 32),
        layer(AXIS, same(16, 5), 32, 32),
        layer(AXIS, AXIS, 32, 32, groups=2),
        layer(AXIS, AXIS, 129, 32),
        layer(AXIS, AXIS, 32, 1366),
        layer(same(1, 3), AXIS, 32, 32),
        layer(AXIS, same(1, 3), 32, 32),
    ],
)
def test_it_is_not_chosen_where_it_would_be_wrong_or_slower(case):
    assert not isinstance(fastest_routine(case.kernel(), M4, allow_costly=True), WinogradDsp)
