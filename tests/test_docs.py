import re
import shlex

import pytest

from rstyolo.cli.arguments import read_words
from rstyolo.cli.help import switches
from rstyolo.options.parse import MODES, keys, options_class, parse_options
from scripts.write_keys_page import PAGE, render
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_documented_command_has_valid_keys():
    pattern = rf"(?m)(?:^\s*|`)rstyolo ({'|'.join(MODES)}) ([^`\n]+)"
    commands = [found for page in PAGES for found in re.findall(pattern, page.read_text("utf-8"))]
    assert {mode for mode, _ in commands} == set(MODES)
    for mode, words in commands:
        cls = options_class(mode)
        values = read_words(shlex.split(words, comments=True), keys(cls), switches(mode))
        values.pop("cfg", None)  # it names a file of the reader's
        values.pop("help", None)
        parse_options(cls, values)


def test_the_page_of_keys_is_current():
    assert PAGE.read_text("utf-8") == render(), "run: python -m scripts.write_keys_page"


def test_the_example_for_other_detectors_runs():
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/method.md").read_text("utf-8"))[1], names)
    assert names["tensor"].grad.abs().min() > 0
