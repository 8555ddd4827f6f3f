import pytest

from tests.helpers.needs import need_program


@pytest.fixture(params=[None, "arm-none-eabi-gcc"], ids=["clang", "gcc"])
def cross_cc(request) -> str | None:
    """Each value of `cc` that builds for a board."""
    if request.param:
        need_program(request.param)
    return request.param
