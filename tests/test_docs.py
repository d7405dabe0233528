"""The manual's examples run, its links lead somewhere, and it covers the public names."""

import re
from pathlib import Path

import numpy as np
import pytest

import fillox as fx

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(text):
    """Those that GitHub gives the headings. A repeated one is numbered from 1."""
    titles = re.findall(r"^#+ (.*)", FENCED.sub("", text), re.MULTILINE)
    slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    return {f"{x}-{n}" if (n := slugs[:i].count(x)) else x for i, x in enumerate(slugs)}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(read(target)))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(read(page))], ids=lambda page: page.name
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = read(page), {"__name__": "example"}
    for example in EXAMPLE.finditer(text):
        blank_lines = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(blank_lines + example[1], page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)", FENCED.sub("", read(page)))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_pages_and_headings_that_the_source_names_exist():
    sources = [
        x for folder in ("fillox", "engine", "schemes") for x in ROOT.glob(f"{folder}/**/*.py")
    ]
    links = {x for source in sources for x in re.findall(r"docs/[\w-]+\.md[#\w-]*", read(source))}
    assert links
    assert [link for link in links if not leads_somewhere(link, PAGES[0])] == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `fx.add`, in place\n```sh\n# comment\n```\n## Twice\n## Twice\n")
    good = "page.md", "#fxadd-in-place", "page.md#twice", "#twice-1"
    bad = "other.md", "#comment", "page.md#once", "#twice-2"
    assert tuple(link for link in good + bad if leads_somewhere(link, page)) == good


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in read(PAGES[0])] == []


def test_the_reference_covers_every_public_name():
    reference = read(ROOT / "docs/api.md")
    assert [name for name in fx.__all__ if not re.search(rf"`(fx\.)?{name}\b", reference)] == []


def test_the_table_of_numpys_methods_names_each_and_says_whose_code_it_runs():
    table = read(ROOT / "docs/simulation.md").split("| `Generator`'s method |")[1].split("\n\n")[0]
    is_numpys = {
        name: "NumPy's own code" in rule
        for methods, rule in re.findall(r"^\| (.*) \| (.*) \|$", table, re.MULTILINE)
        for name in re.findall(r"`(\w+)", methods)
    }
    methods = {x for x in dir(np.random.Generator) if x[0] != "_"} - {"bit_generator"}
    # NumPy's `spawn` makes fillox's generators. `multivariate_normal` only hands the call to NumPy.
    ours = {*vars(type(fx.default_rng(0))), "spawn"} - {"multivariate_normal"}
    assert is_numpys == {name: name not in ours for name in methods}
