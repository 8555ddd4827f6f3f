"""The links and lists of the manual."""

import re
from pathlib import Path

import pytest

import mcutool
from mcutool.targets.board import board_names

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    for target in re.findall(r'(?:\]\(|href="|src=")(?!https?:)([^)"]+)', prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path if path else page).resolve(), anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name} has no #{anchor}"


def test_every_page_is_in_the_index():
    listed = {file for file, _ in links(README)}
    assert {page.resolve() for page in ROOT.glob("docs/**/*.md")} <= listed


def test_every_board_has_a_row():
    page = prose(ROOT / "docs/boards.md").partition("\n## ")[0]
    assert sorted(re.findall(r"^\| `(.+?)` \|", page, re.MULTILINE)) == board_names()


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/**/*.md"))
    assert [n for n in mcutool.__all__ if not re.search(rf"(`|mcutool\.){n}\b", manual)] == []


def test_examples_use_public_names_only():
    sources = "".join(file.read_text(encoding="utf-8") for file in ROOT.glob("examples/**/*.py"))
    assert set(re.findall(r"\bmcutool\.(\w+)", sources)) <= set(mcutool.__all__)
