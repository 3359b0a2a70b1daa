"""What the command line says about a mode's keys: help, a YAML of defaults, and completions."""

import json
from dataclasses import MISSING, Field
from typing import Any, get_type_hints

from rstyolo.options.parse import keys, options_class
from rstyolo.options.values import choices, members


def switches(mode: str) -> set[str]:
    """Return the keys that may stand alone, meaning True."""
    annotations = get_type_hints(options_class(mode))
    return {name for name, annotation in annotations.items() if bool in members(annotation)}


def key_choices(mode: str) -> dict[str, list[str]]:
    """Return the words that each key allows; none where they cannot be listed."""
    annotations = get_type_hints(options_class(mode))
    return {name: choices(annotation) for name, annotation in annotations.items()}


def default_text(field: Field[Any]) -> str:
    """Return a key's default as it is typed."""
    if field.default is MISSING:
        return "(needed)"
    if isinstance(field.default, tuple):
        return f"[{','.join(map(str, field.default))}]"
    return str(field.default)


def key_lines(mode: str) -> list[str]:
    """Return a line of help for every key of a mode, with its default."""
    allowed = key_choices(mode)
    lines = []
    for name, field in keys(options_class(mode)).items():
        setting = f"{name}={default_text(field)}"
        line = f"{setting:<24} {field.metadata['help']}"
        if set(allowed[name]) - {"True", "False"}:
            line += f" [{'|'.join(allowed[name])}]"
        lines.append(line)
    lines.append(f"{'cfg=None':<24} a YAML of these keys; the command line wins")
    return lines


def defaults_yaml(mode: str) -> str:
    """Return a YAML of a mode's defaults, all commented out: a key that is set overrides a model's or dataset's."""
    lines = [f"# Uncomment what you change, then: rstyolo {mode} cfg=<this file>", f"mode: {mode}"]
    for name, field in keys(options_class(mode)).items():
        default = None if field.default is MISSING else field.default
        lines.append(f"# {name}: {json.dumps(default)}  # {field.metadata['help']}")
    return "\n".join(lines)


def completions(mode: str, start: str) -> list[str]:
    """Return the words that may follow, given the start of one."""
    name, equals, _ = start.partition("=")
    if equals:
        offered = [f"{name}={choice}" for choice in key_choices(mode).get(name, ())]
    else:
        offered = [f"{key}=" for key in (*keys(options_class(mode)), "cfg")]
    return [word for word in offered if word.startswith(start)]
