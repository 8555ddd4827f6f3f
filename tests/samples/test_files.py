"""Tables, images, sounds, raw bytes and folders, as users' programs save them."""

import os
import wave

import numpy as np
import pytest
import soundfile
from PIL import Image

import mcutool
from mcutool import InputError, Preprocessing
from mcutool.ir.graph import DType, Quantization, Tensor
from mcutool.samples.arrays import safe_keys
from mcutool.samples.classes import Classes, read_labels
from mcutool.samples.reader import Reader

UNIT = Quantization.of(1 / 255, -128)
ROWS = [[0.5, -1.25, 3], [1500.5, 0, 2]]
GREYS = np.array([[0, 51, 102], [153, 204, 255]], np.uint8)
COLOURS = np.arange(0, 240, 8, dtype=np.uint8).reshape(2, 5, 3)


def floats(*shape):
    return Tensor("x", DType.FLOAT32, shape)


def read(path, tensor, **options):
    return Reader([tensor], "in", Preprocessing(**options)).from_files([path]).arrays[0]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.csv", **options):
        if isinstance(content, Image.Image):
            content.save(tmp_path / name, **options)
        else:
            (tmp_path / name).write_bytes(content.encode(options.get("encoding", "utf-8")))
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("0.5,-1.25,3\n1500.5,0,2", "utf-8"),
        ("0.5,-1.25,3\r\n1500.5,0,2\r\n", "utf-8-sig"),
        ("Größe, in µm;;\r\n\r\na;b;c\r\n0,5;-1,25;3;\r\n;;;\r\n1.500,5;0;2;\r\n", "cp1252"),
        ("a\tb\tc\r\n0,5\t-1,25\t3\r\n1500,5\t0\t2\r\n", "utf-16"),
        ('sep=,\n"0,5","-1,25",3\n"1500,5",0,2\n', "utf-8"),
        (",0,1,2\n0,0.5,-1.25,3\n1,1500.5,0,2\n", "utf-8"),
        ('1,0.5,-1.25,3\n2,"1,500.5",0,2\n', "utf-8"),
        ("file,a,b,c,label\nx.png,0.5,-1.25,3,7\ny.png,1500.5,0,2,1\n", "utf-8"),
        ("# made by savetxt\n 5e-01  -1.25e+00 3\n1.5005e+03 0 2\n", "utf-8"),
        ("a,b,c,note\n0.5,\N{MINUS SIGN}1.25,3,ok\n1500.5,0,2,\n", "utf-8"),
        ("0.5,-1.25,3\r\r\n1500.5,0,2\r\r\n", "utf-8"),
        ("Rate,100\nax,ay,az\ng,g,dps\n0.5,-1.25,3\n# moved\n1500.5,0,2\n", "utf-8"),
        ("0.5\n-1.25\n3\n\n1500.5\n0\n2\n", "utf-8"),
        ("Опыт;;\r\nж;ш;я\r\n0,5;-1,25;3\r\n1500,5;0;2\r\n", "cp1251"),
        ("value\n0,5\n-1,25\n3\n1500,5\n0\n2\n", "utf-8"),
    ],
)
def test_a_spreadsheets_table_reads_as_a_clean_one(saved, text, encoding):
    assert read(saved(text, encoding=encoding), floats(3)).tolist() == ROWS


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        ("1,500;2;3", "decimals or thousands", {"decimal": "comma"}, [1.5, 2, 3]),
        ("0,1,2\n4,5,6", "sample or column numbers", {"header_rows": 1}, [4, 5, 6]),
        ("a,b,c,d\n0,5,6,7", r"1 rows of 4 numbers.*\[3\]", {"columns": ("a", "3-4")}, [0, 6, 7]),
        ("1,2.O,3\n4,5,6", "Line 1, column 2 .* '2.O'", {"header_rows": 1}, [4, 5, 6]),
        ("4,5,6\n7,,9\n1,1,1", "Line 2, column 2 .* empty", {"header_rows": 2}, [1, 1, 1]),
        ("a,b,c\nNA,NA,NA\n4,5,6", "Line 2, column 1 .* 'NA'", {"header_rows": 2}, [4, 5, 6]),
        ("1,lost,lost\n4,5,6", "Line 1, column 2", {"header_rows": 1}, [4, 5, 6]),
        ("lost,lost,lost\n4,5,6", "Line 1, column 1", {"header_rows": 1}, [4, 5, 6]),
        ("nan\n4,5,6", "Line 1, column 1", {"header_rows": 1}, [4, 5, 6]),
        ("a,b,c,d\n4,NA,5,6", "Line 2, column 2", {"columns": ("a", "c", "d")}, [4, 5, 6]),
        ("a,b,c,d\n4,,5,6", "Line 2, column 2", {"columns": ("a", "c", "d")}, [4, 5, 6]),
        ("1e999,2,3\n4,5,6", "not a finite number", {"header_rows": 1}, [4, 5, 6]),
        ("Time (s),a,b\n4,5,6", "a time.*\n.*--columns", {"columns": ("1-3",)}, [4, 5, 6]),
        ("a,b,t_ms\n4,5,6", "Column 3 .* a time", {"columns": ("1-3",)}, [4, 5, 6]),
        ("1700000000,5,6", "Column 1 .* a time", {"columns": ("1-3",)}, [1.7e9, 5, 6]),
        ("1,5\n2,5\n3,5", "could be decimal marks", {"decimal": "comma"}, [1.5, 2.5, 3.5]),
    ],
)
def test_a_doubtful_table_is_refused_until_an_option_settles_it(
    saved, text, message, options, values
):
    with pytest.raises(InputError, match=message):
        read(saved(text), floats(3))
    assert read(saved(text), floats(3), **options).tolist() == [values]


@pytest.mark.parametrize(
    ("text", "shape", "message"),
    [
        ("1.5\n\n3.5\n4.5", (3,), "Line 2 .* is empty"),
        ('1.5\n2.5\n""\n4.5', (3,), "Line 3 .* is empty"),
        ("1.5\n\n3.5", (1,), "Line 2 .* is empty"),
        ("1,2,3\n,,\n4,5,6", (2, 3), "Line 2 .* is empty"),
        ("1.O\n2\n3", (1,), "Line 1, column 1"),
        ("0,5,1\n10,4,1\n20,6,1", (3,), "Column 1 .* a time or a count"),
        ('1,2,3,"open\n4,5,6,ok\n7,8,9,ok', (3,), "quotes"),
        ('"1\n2"\n3', (1,), "is '1 2'"),
        ("value\n1,5\n2,5", (2,), "could be decimal marks"),
    ],
)
def test_no_reading_is_lost_or_shifted(saved, text, shape, message):
    with pytest.raises(InputError, match=message):
        read(saved(text), floats(*shape))


def test_the_columns_of_several_tables_are_matched_by_name(saved, tmp_path):
    saved("ax,ay,az\n1,2,3", "a.csv")
    saved("AZ,AX,AY\n3,1,2", "b.csv")
    assert read(tmp_path, floats(3)).tolist() == [[1, 2, 3]] * 2
    saved("gx,gy,gz\n1,2,3", "c.csv")
    with pytest.raises(InputError, match=r"c\.csv.* has the columns"):
        read(tmp_path, floats(3))
    assert read(tmp_path, floats(3), columns=("1-3",))[1].tolist() == [3, 1, 2]


def test_the_files_of_several_inputs_are_matched_by_name(saved, tmp_path):
    def both(*names):
        tensors = [Tensor(name, DType.FLOAT32, ()) for name in ("left", "right")]
        arrays = Reader(tensors).from_files([tmp_path / name for name in names]).arrays
        return [array.tolist() for array in arrays]

    for folder, stems in {"left": "1 2", "right": "r01 r02", "other": "1 3"}.items():
        (tmp_path / folder).mkdir()
        for stem in stems.split():
            saved(str(len(folder)), f"{folder}/{stem}.csv")
    assert both("right", "left") == [[4, 4], [5, 5]]
    with pytest.raises(InputError, match=r"do not pair up.*2\.csv.*3\.csv"):
        both("left", "other")
    for names in (["left"], ["left/1.csv", "left/2.csv", "other/1.csv", "other/3.csv"]):
        with pytest.raises(InputError, match="a file or a folder for each"):
            both(*names)


def test_many_samples_are_quantised_as_each_is_alone(caplog):
    tensor = Tensor("x", DType.INT8, (100,), Quantization.of(0.25, 3))
    steps = np.random.default_rng(0).integers(-100, 100, (2000, 100))
    steps[::500, 0] = 200
    (actual,) = Reader([tensor]).from_arrays([steps * 0.25]).arrays
    np.testing.assert_array_equal(actual, np.minimum(steps + 3, 127))
    assert "clips 4 of 200,000" in caplog.text


def test_floats_are_real_values_even_if_whole(saved):
    tensor = Tensor("x", DType.INT8, (3,), Quantization.of(0.01, 0))
    for text in ("10.0,20.0,30.0", "0.0,0.0,99.0"):
        with pytest.raises(InputError, match=r"clips . of 3"):
            read(saved(text), tensor)
    assert read(saved("10.0,20.0,30.0"), tensor, values="real").tolist() == [[127] * 3]
    assert read(saved("10.0,20.0,30.0"), tensor, values="quantized").tolist() == [[10, 20, 30]]


def test_finite_numbers_never_become_infinite():
    with pytest.raises(InputError, match="cannot hold"):
        Reader([floats(2)]).from_arrays([[1e300, np.inf]])
    assert Reader([floats(2)]).from_arrays([[1, np.inf]])[0][0].tolist() == [1, np.inf]


def test_raw_floats_are_not_taken_for_four_times_as_many_bytes(tmp_path):
    path, tensor = tmp_path / "a.bin", Tensor("x", DType.INT8, (2,), UNIT)
    np.float32([0, 1]).tofile(path)
    with pytest.raises(InputError, match="--raw-type float32"):
        read(path, tensor)
    assert read(path, tensor, raw_type="float32").tolist() == [[-128, 127]]


def test_sounds_of_two_rates_do_not_run_together(tmp_path):
    for rate in (16000, 44100):
        soundfile.write(tmp_path / f"{rate}.wav", np.zeros(8), rate)
    with pytest.raises(InputError, match=r"44,100 Hz.*16,000 Hz"):
        read(tmp_path, floats(8))


def test_whole_numbers_get_a_meaning_only_if_one_is_possible(saved, caplog):
    tensor = Tensor("x", DType.INT8, (1, 2, 2, 1), UNIT)
    for text, meaning in (("-128,127,-128,127", "already quantised"), ("0,255,0,255", "pixels")):
        assert read(saved(text), tensor).ravel().tolist() == [-128, 127, -128, 127]
        assert f"taken as {meaning}" in caplog.text
    with pytest.raises(InputError, match="could be real values or already quantised or pixels"):
        read(saved("0,1,0,1"), tensor)
    assert read(saved("0,1,0,1"), tensor, values="real").ravel().tolist() == [-128, 127] * 2
    assert read(saved("0,1,0,1"), tensor, values="quantized").ravel().tolist() == [0, 1] * 2


def test_real_values_round_away_from_zero_and_clipping_is_reported(caplog):
    tensor = Tensor("x", DType.INT8, (4,), Quantization.of(0.5, 1))
    (array,) = Reader([tensor]).from_arrays([[0.25, -0.25, 1.25, 99.5]]).arrays
    assert array.tolist() == [[2, 0, 4, 127]]
    assert "1 of 4 values" in caplog.text


def grey_forms():
    grey, exif = Image.fromarray(GREYS), Image.Exif()
    exif[0x0112] = 6
    ink = Image.merge("LA", [Image.new("L", grey.size), Image.fromarray(255 - GREYS)])
    yield from ((each, {}) for each in (grey, grey.convert("RGB"), ink, ink.convert("RGBA")))
    yield grey.convert("RGB").quantize(6), {}
    yield Image.fromarray(GREYS.astype(np.uint16) * 257), {}
    yield grey.rotate(90, expand=True), {"exif": exif}


@pytest.mark.parametrize(("image", "options"), list(grey_forms()))
@pytest.mark.parametrize("channels", [1, 3])
def test_every_form_of_an_image_gives_its_pixels(saved, image, options, channels):
    tensor = Tensor("x", DType.INT8, (1, 2, 3, channels), UNIT)
    array = read(saved(image, "a.PNG", **options), tensor, layout="nhwc")[0, 0]
    assert np.array_equal(array, np.dstack([GREYS.astype(int) - 128] * channels))


def test_layout_order_and_range_of_colours(saved):
    path = saved(Image.fromarray(COLOURS), "a.png")
    np.testing.assert_allclose(read(path, floats(2, 5, 3), pixel_range=(0, 1))[0], COLOURS / 255)
    planes = read(path, floats(1, 3, 2, 5), channel_order="bgr", pixel_range=(0, 255))
    assert np.array_equal(planes[0, 0], COLOURS.transpose(2, 0, 1)[::-1])
    normalised = read(path, floats(1, 3, 2, 5), mean=(0.1, 0.2, 0.3), std=(0.5,))
    np.testing.assert_allclose(normalised[0, 0, 2], (COLOURS[..., 2] / 255 - 0.3) / 0.5, 1e-6)
    with pytest.raises(InputError, match="first or last"):
        read(path, floats(1, 3, 8, 3))


def test_resizing(saved):
    path, tensor = saved(Image.new("L", (8, 4)), "a.png"), Tensor("x", DType.UINT8, (1, 4, 4, 1))
    assert not read(path, tensor).any()
    assert read(path, tensor, resize="pad")[0, 0, :, 0, 0].tolist() == [255, 0, 0, 255]
    stripe = saved(Image.fromarray(np.array([[255, 0, 0, 255]] * 2, np.uint8)), "b.png")
    assert not read(
        stripe, floats(1, 2, 2, 1), resize="crop", layout="nhwc", pixel_range=(0, 1)
    ).any()
    with pytest.raises(InputError, match=r"is 8x4 pixels.*takes 4x4"):
        read(path, tensor, resize="never")


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32"])
@pytest.mark.parametrize("container", ["WAV", "WAVEX"])
def test_every_form_of_a_sound_gives_its_waveform(tmp_path, subtype, container):
    path, stereo = tmp_path / "a.wav", np.array([[0.5, 0], [-1, -0.5], [0.25, 0.25]])
    soundfile.write(path, stereo, 8000, subtype, format=container)
    assert read(path, floats(3)).tolist() == [[0.25, -0.75, 0.25]]
    assert np.array_equal(read(path, floats(3, 2))[0], stereo)
    assert np.array_equal(read(path, floats(2, 3))[0], stereo.T)


def test_a_sound_of_another_length(tmp_path):
    path, tensor = tmp_path / "a.wav", Tensor("x", DType.INT16, (2,))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.array([-32768, 32767, 5], "<i2").tobytes())
    with pytest.raises(InputError, match=r"has 3 frames.*takes 2"):
        read(path, tensor)
    assert read(path, tensor, audio_length="fit").tolist() == [[-32768, 32767]]
    assert read(path, tensor, audio_length="split").tolist() == [[-32768, 32767], [5, 0]]


def test_a_folder_is_read_in_natural_order_without_its_clutter(tmp_path):
    for name, value in (("s10.bin", 10), ("s2.bin", 2), ("S3.bin", 3), ("._s2.bin", 0)):
        (tmp_path / name).write_bytes(bytes([value]))
    (tmp_path / "Thumbs.db").write_bytes(b"x")
    assert read(tmp_path, Tensor("x", DType.INT8, (), UNIT)).tolist() == [2, 3, 10]
    with pytest.raises(InputError, match=r"has 1 bytes.*takes 4"):
        read(tmp_path, floats(1))


@pytest.mark.skipif(os.name != "posix", reason="Links need a privilege on Windows")
def test_a_linked_folder_is_read_and_a_loop_of_links_ends(tmp_path):
    for value, name in enumerate(["data/a/s.bin", "elsewhere/s.bin"]):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(bytes([value]))
    (tmp_path / "data/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/a/up").symlink_to(tmp_path / "data")
    assert read(tmp_path / "data", Tensor("x", DType.INT8, (), UNIT)).tolist() == [0, 1]


def test_rows_of_unequal_length_are_refused():
    with pytest.raises(InputError, match="differ in length"):
        Reader([floats(2)]).from_mapping({"in0": [[1.0, 2.0], [3.0]]})


@pytest.mark.parametrize("option", [{"columns": "23"}, {"mean": 0.5}, {"std": 0.5}], ids=str)
def test_a_lone_value_is_not_taken_for_a_list(option):
    with pytest.raises(mcutool.UsageError, match="is not a list"):
        Preprocessing(**option)


@pytest.mark.parametrize("name", ["a.png", "a.wav", "a.csv", "a.xlsx"])
@pytest.mark.parametrize("content", ["", "\0\1junk"])
def test_a_damaged_file_is_named(saved, name, content):
    with pytest.raises(InputError, match=name):
        read(saved(content, name), floats(4))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", None])
@pytest.mark.parametrize(
    ("code_page", "labels"),
    [
        ("cp1252", ("café", "tee", "öl")),
        ("cp1251", ("тишина", "шум", "речь")),
        ("utf-8", ("👍", "→", "猫")),
    ],
)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "{0}\r\n\r\n{1} \r\n{2}\r\n"),
        ("a.txt", "0 {0}\n2 {2}\n1 {1}"),
        ("a.txt", "{0}, {1}, {2}"),
        ("a.csv", "id,name,note\n0.0,{0},ok\n1.0,{1},ok\n2.0,{2},ok"),
        ("a.csv", "id;label\n0;{0};\n1;{1};\n2;{2};"),
    ],
)
def test_labels(saved, name, text, code_page, labels, encoding):
    path = saved(text.format(*labels), name, encoding=encoding or code_page)
    assert read_labels(path, 3) == labels


def test_a_row_with_no_name_is_no_label(saved):
    with pytest.raises(InputError, match="3 classes"):
        read_labels(saved("id,name\n0,cat\n1,\n2,dog"), 3)


@pytest.mark.parametrize(("labels", "cell"), [(("0", "10", "1"), "1"), ("aba", "a")])
def test_an_expected_class_that_could_be_two_is_refused(labels, cell):
    with pytest.raises(InputError, match="two classes"):
        Classes(3, labels).numbers([cell], ["Line 1"])


@pytest.mark.parametrize(
    "text",
    [
        "2\n0",
        "2.0,0.0",
        "Truth\n\nC\na",
        "id;label\n0;c\n1;a",
        "y.png,a\nx.png,c",
        "y,a\nx,c",
        "label,file\na,y.png\nc,x.png",
    ],
)
def test_expected_classes(saved, tmp_path, text):
    files = [tmp_path / "x.png", tmp_path / "y.png"]
    assert Classes(3, "abc").read(saved(text), 2, files) == [2, 0]


def test_keys_stay_distinct_and_inside_the_archive():
    names = ["a/b:0", "a/b:0", "../x", "/etc", "C:\\x", "", "x\0"]
    assert safe_keys(names) == ["a/b:0", "a/b:0#2", "_/x", "_/etc", "C__x", "_", "x_"]


def test_a_folder_for_each_class_gives_the_classes(tmp_path):
    def evaluate(outputs, **options):
        b = mcutool.ModelBuilder("net")
        model = b.finish(b.dense(b.input((1, 3)), np.eye(outputs, 3), weight_layout="OI"))
        return mcutool.evaluate(model, tmp_path, expect=tmp_path, **options)

    for name in ("cat/1.npy", "cat/old/2.npy", "dog/1.npy"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, np.float32([1, 2, 3]))
    assert evaluate(2, labels=["dog", "cat"]).expected_classes == (1, 1, 0)
    with pytest.raises(InputError, match="'cat', which is not a class"):
        evaluate(2)
    assert evaluate(3).largest_differences == (0,)  # An autoencoder's samples are its outputs.
    np.save(tmp_path / "3.npy", np.float32([1, 2, 3]))
    with pytest.raises(InputError, match="no folder of its class"):
        evaluate(2, labels=["dog", "cat"])
