"""Unsigned tensors cannot be inputs or outputs, so they are cast from and to int32."""

from dataclasses import fields

import numpy as np

from mcutool.formats.schema import DTYPE_CODES
from mcutool.ir.graph import DType, Layer, Tensor, custom
from tests.helpers.builder import NamingBuilder
from tests.helpers.oracles import run_tflite_micro
from tests.ops.cases import case, formula

INT16, INT32, UINT32, UINT64 = DType.INT16, DType.INT32, DType.UINT32, DType.UINT64
AUTO_SCALE = custom.SignalAutoScaleOptions()
SQUARE_ROOT = custom.SignalSquareRootOptions()


def add(b, options, inputs, *dtypes):
    """A custom layer with an output of each type."""
    name = f"{options.name}_{len(b.layers)}"
    outputs = tuple(Tensor(f"{name}:{n}", dtype, ()) for n, dtype in enumerate(dtypes))
    return b.add(Layer("CUSTOM", tuple(inputs), outputs, options))


def integers(m, shape, dtype=INT16):
    """Each sample has a loudness of its own, and some are clipped."""
    tensor = m.source(shape, dtype)
    for sample in m.samples[tensor]:
        reach = 2 ** m.choice(m.integer(0, 8 * dtype.nbytes()), 8 * dtype.nbytes())
        sample[...] = m.random.integers(-reach, reach, shape).clip(*dtype.limits)
    return tensor


def magnitudes(m, shape):
    """Of every length, up to 32 bits."""
    tensor = m.source(shape, INT32)
    size = m.samples[tensor].shape
    bits = m.random.integers(0, 2**32, size) >> m.random.integers(0, 33, size)
    m.samples[tensor] = bits.astype(np.int32)
    return tensor


def unsigned(m, size):
    return m.layer("CAST", [magnitudes(m, (size,))], dtype=UINT32)


def signed(m, tensor):
    return m.layer("CAST", [tensor], dtype=INT32)


def table(m, size, low=None, high=None):
    return m.ints(m.values((size,), INT16, low, high), INT16)


def bank_tables(m, bins):
    runs, count = m.integer(2, 9), m.integer(4, 20)
    weights = [table(m, count, *m.choice((0, 4096), (0, 2), ())) for _ in range(2)]
    widest = min(bins, 4)
    firsts = table(m, runs, 0, bins - widest), table(m, runs, 0, count - widest)
    return *weights, *firsts, table(m, runs, 0, widest)


def noise_options(m):
    bits = m.choice(14, m.integer(1, 16))
    even, odd, least = (m.integer(0, 2**bits) for _ in range(3))
    return {
        "smoothing": even,
        "one_minus_smoothing": 2**bits - even,
        "alternate_smoothing": odd,
        "alternate_one_minus_smoothing": 2**bits - odd,
        "min_signal_remaining": least,
        "smoothing_bits": m.integer(0, 12),
        "spectral_subtraction_bits": bits,
        "clamping": m.flip(),
    }


def log_options(m):
    return {"output_scale": m.choice(64, 1600, 40000), "input_correction_bits": m.integer(0, 4)}


@case("SignalWindow")
def window(m, operator, form):
    shape, options = m.shape(1, 3, 9), custom.SignalWindowOptions(shift=m.integer(8, 16))
    return add(m, options, [integers(m, shape), table(m, shape[-1])], INT16)


@case("SignalFftAutoScale")
def auto_scale(m, operator, form):
    return add(m, AUTO_SCALE, [integers(m, m.shape(1, 1, 12))], INT16, INT32)


@case("SignalRfft")
def rfft(m, operator, form):
    dtype, length = form.output, 2 ** m.integer(2, 7)
    shape = *m.shape(0, 1, 2), m.choice(length, m.integer(1, length))
    source = m.source(shape, dtype) if dtype.is_float else integers(m, shape, dtype)
    options = custom.SignalRfftOptions(type_code=DTYPE_CODES[dtype], fft_length=length)
    return add(m, options, [source], dtype)


@case("SignalEnergy")
def energy(m, operator, form):
    bins = m.integer(3, 12)
    start, end = m.integer(0, 1), bins - m.integer(0, 1)
    options = custom.SignalEnergyOptions(start_index=start, end_index=end)
    (result,) = add(m, options, [integers(m, (2 * bins,))], UINT32)
    return m.layer("SLICE", [signed(m, result), m.ints([start]), m.ints([end - start])])


@case("SignalFilterBank", "SignalFilterBankSquareRoot")
def filter_bank(m, operator, form):
    bins = m.integer(4, 20)
    tables = bank_tables(m, bins)
    options = custom.SignalFilterBankOptions(num_channels=tables[-1].size - 1)
    (sums,) = add(m, options, [unsigned(m, bins), *tables], UINT64)
    shift = m.source((), INT32, None, 0, m.choice(0, 15))
    return signed(m, *add(m, SQUARE_ROOT, [sums, shift], UINT32))


@case("SignalFilterBankSpectralSubtraction")
def subtraction(m, operator, form):
    channels = m.integer(1, 20)
    options = custom.SignalSubtractionOptions(num_channels=channels, **noise_options(m))
    return [signed(m, each) for each in add(m, options, [unsigned(m, channels)], UINT32, UINT32)]


@case("SignalPCAN")
def pcan(m, operator, form):
    channels, options = m.integer(1, 40), custom.SignalPcanOptions(snr_shift=m.integer(0, 20))
    inputs = unsigned(m, channels), unsigned(m, channels), table(m, 125)
    return signed(m, *add(m, options, inputs, UINT32))


@case("SignalFilterBankLog")
def logarithm(m, operator, form):
    return add(m, custom.SignalLogOptions(**log_options(m)), [unsigned(m, 60)], INT16)


def while_valid(m, frames, valid):
    """The reference leaves frames unwritten until they are valid."""
    zero = m.ints(np.zeros(frames.shape), INT16)
    return m.layer("SELECT_V2", [valid, frames, zero], dtype=INT16), valid


@case("SignalFramer")
def framer(m, operator, form):
    step = m.integer(1, 4)
    size = m.integer(step, 3 * step)
    options = custom.SignalFramerOptions(frame_size=size, frame_step=step, prefill=m.flip())
    source = integers(m, (*m.shape(0, 2, 2), step * m.integer(1, 3)))
    return while_valid(m, *add(m, options, [source], INT16, DType.BOOL))


@case("SignalStacker")
def stacker(m, operator, form):
    channels, left, right = m.integer(1, 5), m.integer(0, 3), m.integer(0, 2)
    options = custom.SignalStackerOptions(
        num_channels=channels,
        stacker_left_context=left,
        stacker_right_context=right,
        stacker_step=m.integer(1, left + 1 + right),
    )
    return while_valid(m, *add(m, options, [integers(m, (channels,))], INT16, DType.BOOL))


@case("SignalDelay")
def delay(m, operator, form):
    options = custom.SignalDelayOptions(delay_length=m.integer(0, 7))
    return add(m, options, [integers(m, m.shape(1, 3, 5))], INT16)


@case("MCUTOOL_FILTER_BANK_FRAMES")
def filter_bank_frames(m, operator, form):
    length = 2 ** m.integer(3, 6)
    size = m.integer(1, length)
    options = custom.FilterBankFramesOptions(
        frame_step=m.integer(3, 9), shift=12, fft_length=length
    )
    sound, weights = integers(m, (1, size + m.integer(0, 20))), table(m, size, 0, 4096)
    return add(m, options, [sound, weights, *bank_tables(m, length // 2 + 1)], INT32)


@formula("MCUTOOL_FILTER_BANK_FRAMES")
def filter_bank_frame_by_frame(layer, sound, weights, *_):
    b, given, bins = NamingBuilder(), layer.options, layer.options.fft_length // 2 + 1
    inputs = b.input(weights.shape, INT16), layer.input(1)
    x = add(b, custom.SignalWindowOptions(shift=given.shift), inputs, INT16)
    x, shift = add(b, AUTO_SCALE, x, INT16, INT32)
    options = custom.SignalRfftOptions(type_code=DTYPE_CODES[INT16], fft_length=given.fft_length)
    x = add(b, options, [x], INT16)
    x = add(b, custom.SignalEnergyOptions(start_index=0, end_index=bins), x, UINT32)
    options = custom.SignalFilterBankOptions(num_channels=layer.output.shape[-1])
    x = add(b, options, [*x, *layer.inputs[2:]], UINT64)
    graph = b.finish(signed(b, *add(b, SQUARE_ROOT, [*x, shift], UINT32)))
    starts = range(0, sound.size - weights.size + 1, given.frame_step)
    frames = [[sound[0, start : start + weights.size]] for start in starts]
    return np.stack(run_tflite_micro(graph, frames), axis=1)


@case("MCUTOOL_PCAN_FRAMES")
def pcan_frames(m, operator, form):
    shift = m.integer(0, 20)
    options = custom.PcanFramesOptions(snr_shift=shift, **noise_options(m), **log_options(m))
    return add(m, options, [magnitudes(m, (1, *m.shape(2, 2, 7))), table(m, 125)], INT16)


@formula("MCUTOOL_PCAN_FRAMES")
def pcan_frame_by_frame(layer, frames, _):
    b, known = NamingBuilder(), {"num_channels": frames.shape[-1], **vars(layer.options)}

    def options(kind):
        return kind(**{each.name: known[each.name] for each in fields(kind)[2:]})

    x = b.layer("CAST", [b.input(frames.shape[-1:], INT32)], dtype=UINT32)
    x = add(b, options(custom.SignalSubtractionOptions), [x], UINT32, UINT32)
    x = add(b, options(custom.SignalPcanOptions), [*x, layer.input(1)], UINT32)
    graph = b.finish(*add(b, options(custom.SignalLogOptions), x, INT16))
    return np.stack(run_tflite_micro(graph, frames[0, :, None]), axis=1)
