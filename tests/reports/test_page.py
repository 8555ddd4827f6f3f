"""The report, as a browser shows it."""

from dataclasses import replace
from pathlib import Path

import pytest

import mcutool
from mcutool.ir.graph import DType
from mcutool.targets.board import Region, load_board
from tests.helpers.builder import NamingBuilder
from tests.helpers.maker import save
from tests.helpers.needs import need_program

DIGITS = Path(__file__).parents[2] / "examples" / "digits" / "digits.circle"
HOSTILE = "\"'></svg></script><img onerror=f()>&lt;{{7*7}}"


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "digits.html"
    return file, mcutool.report(DIGITS, file, board="nrf52")


@pytest.fixture
def tiny(tmp_path):
    """One layer, with hostile names."""
    builder = NamingBuilder()
    source = builder.input((600,), DType.FLOAT32)
    graph = builder.finish(builder.layer("ADD", [source, builder.constant([1], DType.FLOAT32)]))
    (layer,) = graph.layers
    result = replace(layer.output, name=f"{HOSTILE}\n\N{RIGHT-TO-LEFT OVERRIDE}")
    graph = replace(graph, layers=(replace(layer, outputs=(result,)),), outputs=(result,))
    return save(graph, tmp_path / "a&lt;b.circle")


def column(page, number):
    return page.locator(f"tbody td:nth-child({number})").all_inner_texts()


def amounts(page, number):
    return [int(text.split()[0].replace(",", "")) for text in column(page, number)]


def test_it_names_the_peak_and_gives_the_figures(digits, browse):
    file, report = digits
    (peak,) = report.peak_layers
    with browse(file) as page:
        for place in (".headline", "#peak"):
            assert f"layer {peak.number} ({peak.operator})" in page.text_content(place)
        assert f"{report.arena_lower_bound:,}" in page.inner_text("tr.peak")
        assert f"{report.profile.cycles:,} modelled cycles" in page.inner_text("#time")
        assert "No board has run this" in page.inner_text("#time")
        assert amounts(page, 7) == [layer.cycles for layer in report.profile.layers]


def test_the_table_sorts(digits, browse):
    with browse(digits[0]) as page:
        layers, cycles = column(page, 1), amounts(page, 7)
        for descends in (True, False):
            page.get_by_role("button", name="Modelled cycles").click()
            assert amounts(page, 7) == sorted(cycles, reverse=descends) != cycles
        page.get_by_role("button", name="Kernel").press("Enter")
        assert column(page, 3) == sorted(column(page, 3))
        page.get_by_role("button", name="Layer").click()
        assert column(page, 1) == layers


def test_pointing_at_a_layer_lights_it_everywhere(digits, browse):
    with browse(digits[0]) as page:
        page.hover(".node.peak")
        assert "conv2" in page.inner_text("#tip")
        assert page.locator("tr.lit").all_inner_texts() == [page.inner_text("tr.peak")]
        assert page.locator(".block.lit").count() > 0
        page.click(".node.peak")
        page.hover("h1")
        assert page.is_hidden("#tip")
        assert (page.locator(".lit").count(), page.locator("tr.pinned").count()) == (0, 1)


def test_dark_is_for_screens_only(digits, browse):
    with browse(digits[0]) as page:
        inks = []
        for media, scheme in (("print", "dark"), ("screen", "dark"), ("screen", "light")):
            page.emulate_media(media=media, color_scheme=scheme)
            inks.append(page.evaluate("getComputedStyle(document.body).color"))
        assert inks[0] == inks[2] != inks[1]


def test_names_stay_text_in_the_page_of_a_model_that_does_not_fit(
    tiny, cli, browse, tmp_path, monkeypatch
):
    board = load_board("nrf52")
    small = replace(board, ram=Region(board.ram.origin, 3072))
    monkeypatch.setattr("mcutool.targets.selection.load_board", lambda _: small)
    status, out, err = cli("report", tiny, "--board", "nrf52", "--keep-inputs", "-o", "page.html")
    assert (status, out.splitlines()[0]) == (2, "Wrote page.html")
    assert "does not fit" in err
    with browse(tmp_path / "page.html") as page:
        assert page.inner_text(".verdict") == "Does not fit"
        assert page.text_content(".over h2") == "RAM"
        assert page.title().startswith("a&lt;b on nrf52")
        page.hover("tbody tr")
        for place in (".lead .name", "td .name", "#tip"):
            assert rf"{HOSTILE}\n\u202e" in page.text_content(place)
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


def test_instructions_are_not_called_cycles(tiny, browse, tmp_path):
    need_program("qemu-system-arm")
    report = mcutool.report(tiny, tmp_path / "page.html", board="nucleo-f429zi")
    with browse(tmp_path / "page.html") as page:
        assert f"{report.profile.instructions:,} instructions" in page.inner_text("#time")
        assert "modelled" not in page.inner_text("main").lower()


def test_without_an_emulator_only_the_cycles_are_missing(tiny, browse, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    report = mcutool.report(tiny, tmp_path / "page.html", board="nucleo-f429zi")
    assert (report.misfit, report.profile) == (None, None)
    with browse(tmp_path / "page.html") as page:
        assert "qemu-system-arm" in page.inner_text("#time")
        assert (page.locator("th").count(), amounts(page, 6)) == (6, [2400])


def test_it_does_not_replace_the_model(tiny, cli):
    before = tiny.read_bytes()
    assert cli("report", tiny, "--board", "nrf52", "-o", tiny)[0] == 2
    assert tiny.read_bytes() == before
