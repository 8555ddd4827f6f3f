"""Convolutions and pools from the builder, against their definitions and in LiteRT."""

import itertools
import math

import numpy as np
import pytest

import mcutool
from mcutool import ModelBuilder, Quantized
from mcutool.frontend.model import graph_of
from mcutool.ir.graph.options import Padding
from tests.helpers.needs import need_module

INT8 = Quantized(1.0, 3)


def convolved(x, w, bias, stride, dilation, pads, groups):
    """NCHW and OIHW."""
    x = np.pad(x, ((0, 0), (0, 0), *pads))
    reach = [(k - 1) * d + 1 for k, d in zip(w.shape[2:], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    pairs = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    sums = np.concatenate([np.einsum("nchwyx,ocyx->nohw", *each) for each in pairs], 1)
    return sums + bias[:, None, None]


def transposed(x, w, bias, stride, dilation, pads, extra, groups):
    """NCHW and IOHW. Each input pixel adds a copy of the filter to the output."""
    sizes = zip(x.shape[2:], w.shape[2:], stride, dilation, extra, strict=True)
    height, width = ((n - 1) * s + (k - 1) * d + 1 + e for n, k, s, d, e in sizes)
    full = np.zeros((len(x), groups, w.shape[1], height, width))
    for c, i, j, u, v in np.ndindex(*x.shape[1:], *w.shape[2:]):
        row, column = i * stride[0] + u * dilation[0], j * stride[1] + v * dilation[1]
        full[:, c * groups // len(w), :, row, column] += np.outer(x[:, c, i, j], w[c, :, u, v])
    full = full.reshape(len(x), -1, height, width) + bias[:, None, None]
    (top, bottom), (left, right) = pads
    return full[:, :, top : height - bottom, left : width - right]


def pooled(x, size, stride, pads, ceil, kind):
    def windows(n, k, s, pad):
        count = (math.ceil if ceil else math.floor)((n + sum(pad) - k) / s) + 1
        return [slice(i * s, i * s + k) for i in range(count) if i * s < n + pad[0]]

    rows, columns = map(windows, x.shape[2:], size, stride, pads)
    x = np.pad(x, ((0, 0), (0, 0), *pads), constant_values=0 if kind == "counted" else np.nan)
    reduce = np.nanmax if kind == "max" else np.nanmean
    return np.array([[reduce(x[:, :, r, c], (2, 3)) for c in columns] for r in rows]).transpose(
        2, 3, 0, 1
    )


def paired(cases, rng):
    """Each case of one axis is the rows or the columns of a layer, beside a random other."""
    for rows, columns in np.resize(rng.permutation(len(cases)), (-(-len(cases) // 2), 2)):
        yield tuple(zip(cases[rows], cases[columns], strict=True))


def whole(rng, *shape):
    """Whole numbers, so that float sums are exact."""
    return rng.integers(-2, 3, shape).astype(np.float32)


def in_litert(model, x, folder):
    litert = need_module("ai_edge_litert.interpreter")
    mcutool.save(model, folder / "model.tflite")
    interpreter = litert.Interpreter(model_content=(folder / "model.tflite").read_bytes())
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


@pytest.fixture
def check(tmp_path):
    """Builds one layer. Every third is int8, and every fourth runs in LiteRT too."""
    numbers = itertools.count()

    def check(x, expected, layer, steps=0.0):
        number = next(numbers)
        is_int8 = number % 3 == 2
        b = ModelBuilder("case", layout="NCHW")
        source = b.input(x.shape)
        y = layer(b, b.convert(source, INT8) if is_int8 else source, is_int8)
        model = b.finish(b.convert(y, "float32"))
        assert y.shape == expected.shape
        results = list(mcutool.run(model, x))
        if number % 4 == 0:
            results.append(in_litert(model, x, tmp_path))
        for result in results:
            np.testing.assert_allclose(result, expected, rtol=0, atol=1e-5 + is_int8 * steps)

    return check


def weighted(method, w, **options):
    def layer(b, x, is_int8):
        given = b.constant(w, dtype=Quantized(1.0)) if is_int8 else w
        return method(b, x, given, **options, dtype=INT8 if is_int8 else None)

    return layer


def test_transposed_convolutions_meet_their_definition(check):
    rng = np.random.default_rng(0)
    pads = (0, 0), (1, 1), (0, 1), (2, 0)
    grid = itertools.product((1, 3), (1, 2, 3), (1, 2, 3), pads, (0, 1, 2))
    cases = [(n, k, s, p, e) for n, k, s, p, e in grid if (n - 1) * s + k + e > sum(p)]
    for size, kernel, stride, padding, extra in paired(cases, rng):
        groups, dilation = int(rng.choice([1, 1, 2])), rng.choice([1, 1, 2], 2).tolist()
        x, w, bias = whole(rng, 1, 2, *size), whole(rng, 2, 2, *kernel), whole(rng, 2 * groups) + 5
        layer = weighted(
            ModelBuilder.conv_transpose2d,
            w,
            filter_layout="IOHW",
            bias=bias,
            stride=stride,
            padding=padding,
            output_padding=extra,
            dilation=dilation,
            groups=groups,
        )
        check(x, transposed(x, w, bias, stride, dilation, padding, extra, groups), layer)


@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "extra", "marked", "is_cropped"),
    [
        (4, 2, 1, 0, Padding.SAME, False),
        (3, 1, 1, 0, Padding.SAME, False),
        (3, 2, 1, 0, Padding.SAME, False),
        (3, 2, "same", 0, Padding.SAME, False),
        (1, 2, "same", 0, Padding.VALID, False),
        (3, 2, 0, 1, Padding.VALID, False),
        # The size is that of SAME, but SAME would crop the other end.
        (3, 2, 1, 1, Padding.VALID, True),
        (5, 1, 1, 0, Padding.VALID, True),
    ],
)
def test_a_transposed_convolution_is_marked_only_where_that_is_exact(
    check, kernel, stride, padding, extra, marked, is_cropped
):
    rng = np.random.default_rng(1)
    x, w, bias = whole(rng, 2, 2, 4, 4), whole(rng, 2, 3, kernel, kernel), whole(rng, 3)
    options = {"stride": stride, "padding": padding, "output_padding": extra, "bias": bias}
    b = ModelBuilder("up")
    hwoi = w.transpose(2, 3, 1, 0)
    y = b.conv_transpose2d(b.input((2, 4, 4, 2)), hwoi, filter_layout="HWOI", **options)
    layer, *rest = graph_of(b.finish(y)).layers
    assert (layer.operator, layer.options.padding) == ("TRANSPOSE_CONV", marked)
    assert [each.operator for each in rest] == ["SLICE"] * is_cropped
    assert tuple(layer.input(0).data) == layer.output.shape
    np.testing.assert_array_equal(layer.input(1).data, w.transpose(1, 2, 3, 0))

    pad = (padding, padding)
    if padding == "same":
        pad, extra = (0, max(kernel - stride, 0)), max(stride - kernel, 0)
    expected = transposed(x, w, bias, (stride,) * 2, (1, 1), (pad, pad), (extra,) * 2, 1)
    check(x, expected, weighted(ModelBuilder.conv_transpose2d, w, filter_layout="IOHW", **options))


def test_convolutions_meet_their_definition(check):
    rng = np.random.default_rng(2)
    pads = (0, 0), (1, 1), (0, 1), (3, 0)
    cases = list(itertools.product((5, 6), (2, 3), (1, 2), (1, 2), pads))
    for size, kernel, stride, dilation, padding in paired(cases, rng):
        groups, layout = int(rng.choice([1, 2, 4])), "".join(rng.permutation(list("OIHW")))
        x, w, bias = whole(rng, 2, 4, *size), whole(rng, 8, 4 // groups, *kernel), whole(rng, 8)
        layer = weighted(
            ModelBuilder.conv2d,
            w.transpose(["OIHW".index(letter) for letter in layout]),
            filter_layout=layout,
            bias=bias,
            stride=stride,
            padding=padding,
            dilation=dilation,
            groups=groups,
        )
        check(x, convolved(x, w, bias, stride, dilation, padding, groups), layer)


def test_the_depthwise_layouts_agree(check):
    rng = np.random.default_rng(3)
    x, w, bias = whole(rng, 1, 3, 6, 5), whole(rng, 6, 1, 3, 3), whole(rng, 6)
    expected = convolved(x, w, bias, (2, 2), (1, 1), ((0, 1), (1, 1)), 3)
    hwcm = w.transpose(2, 3, 1, 0).reshape(3, 3, 3, 2)
    for layout, given in {"OIHW": w, "IHWO": w.transpose(1, 2, 3, 0), "HWCM": hwcm}.items():
        options = {"filter_layout": layout, "bias": bias, "stride": 2, "padding": "same"}
        check(x, expected, weighted(ModelBuilder.depthwise_conv2d, given, **options))


@pytest.mark.parametrize("kind", ["max", "counted", "uncounted"])
@pytest.mark.parametrize("ceil", [False, True])
def test_pools_meet_their_definition(check, kind, ceil):
    rng = np.random.default_rng(4)
    cases = list(itertools.product((4, 5), (2, 3), (1, 2, 3), [(0, 0), (1, 1), (1, 0)]))
    for size, window, stride, padding in paired(cases, rng):
        # All below zero, so that zeros in the padding would win a maximum.
        x = rng.integers(-99, -9, (1, 2, *size)).astype(np.float32)
        options = {"size": window, "stride": stride, "padding": padding, "ceil_mode": ceil}

        def layer(b, source, _, options=options):
            if kind == "max":
                return b.max_pool2d(source, **options)
            return b.average_pool2d(source, **options, count_include_pad=kind == "counted")

        check(x, pooled(x, window, stride, padding, ceil, kind), layer, steps=0.5)
