"""Sizes as people type them."""

from dataclasses import replace

import pytest

import mcutool


@pytest.mark.parametrize(
    ("typed", "nbytes"),
    [
        *((text, 32768) for text in (32768, "32768", "32,768", "32K", "32k", "32 KB", "32KiB")),
        ("1.5M", 1_572_864),
        ("512 B", 512),
    ],
)
def test_a_size_is_read_as_bytes(typed, nbytes):
    settings = mcutool.Settings(ram_budget=typed)
    assert settings.ram_budget == replace(settings, passes=False).ram_budget == nbytes


@pytest.mark.parametrize("typed", ["", "K", "-1", -1, "32.768", "1,500K", "1,5K", "3G", "1e3"])
def test_what_is_no_size_or_could_be_two_is_refused(typed):
    with pytest.raises(mcutool.UsageError):
        mcutool.Settings(ram_budget=typed)


def test_the_command_line_takes_one(cli, example):
    status, _, error = cli(
        "generate", example, "--cpu", "generic", "-o", "c", "--ram-budget", ".1K"
    )
    assert (status, "not a size" in error) == (2, True)
    _, _, error = cli("generate", example, "--cpu", "generic", "-o", "c", "--ram-budget", "0.125K")
    assert "its budget is 128." in error
