"""Running one mode from its words."""

import os
import sys
from importlib import import_module

from rstyolo.cli.arguments import read_words
from rstyolo.cli.help import mode_help, switches
from rstyolo.options.parse import keys, options_class, parse_options
from rstyolo.utils import console

SKIPPED = 3
"""The exit status when some files could not be processed and the others were."""


def run_mode(mode: str, words: list[str]) -> None:
    """Check the keys, and only then import what does the work."""
    if {"--help", "-h", "help"} & set(words):
        console.note(mode_help(mode))
        return
    cls = options_class(mode)
    options: object = parse_options(cls, read_words(words, {*keys(cls), "cfg"}, switches(mode)))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's work here is small, and its idle threads spin
    result = import_module(f"rstyolo.commands.{mode}").run(options)
    if skipped := getattr(result, "skipped", ()):
        console.warn(f"{len(skipped)} of the files could not be processed; they are named above")
        sys.exit(SKIPPED)
