"""What the command line says about a mode's keys: help, a YAML of defaults, and completions."""

import json
from dataclasses import MISSING
from typing import get_type_hints

from rstyolo.options.parse import MODES, keys, options_class
from rstyolo.options.values import choices, members


def switches(mode: str) -> set[str]:
    """Return the keys that may stand alone, meaning True."""
    return {name for name, kind in get_type_hints(options_class(mode)).items() if bool in members(kind)}


def _words(mode: str) -> dict[str, list[str]]:
    return {name: choices(kind) for name, kind in get_type_hints(options_class(mode)).items()}


def mode_help(mode: str) -> str:
    """List every key of a mode with its default."""
    lines, words = [f"Usage: rstyolo {mode} key=value ...", "", MODES[mode], ""], _words(mode)
    for name, field in keys(options_class(mode)).items():
        default = "(needed)" if field.default is MISSING else [] if field.default == () else field.default
        listed = f" [{'|'.join(words[name])}]" if words[name][1:] and "True" not in words[name] else ""
        lines.append(f"  {f'{name}={default}':<24} {field.metadata['help']}{listed}")
    return "\n".join([*lines, f"  {'cfg=None':<24} a YAML of these keys; the command line wins"])


def defaults_yaml(mode: str) -> str:
    """Return a YAML of a mode's defaults, all commented out: a key that is set overrides a model's or data set's."""
    lines = [
        f"# {name}: {json.dumps(None if field.default is MISSING else field.default)}  # {field.metadata['help']}"
        for name, field in keys(options_class(mode)).items()
    ]
    return "\n".join([f"# Uncomment what you change, then: rstyolo {mode} cfg=<this file>", *lines])


def completions(mode: str, start: str) -> list[str]:
    """Return the words that may follow, given the start of one."""
    words = _words(mode)
    if (name := start.partition("=")[0]) != start:
        return [f"{name}={word}" for word in words.get(name, ()) if f"{name}={word}".startswith(start)]
    return [f"{name}=" for name in keys(options_class(mode)) if name.startswith(start)]
