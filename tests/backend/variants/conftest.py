import pytest

from tests.helpers.needs import need_program


@pytest.fixture(params=[None, "arm-none-eabi-gcc"], ids=["clang", "gcc"])
def cc(request):
    if request.param:
        need_program(request.param)
    return request.param
