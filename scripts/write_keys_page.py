"""Write docs/keys.md from the options classes: ``python -m scripts.write_keys_page``."""

from dataclasses import Field, fields, is_dataclass
from pathlib import Path
from typing import Any

from rstyolo.cli.help import default_text, key_choices
from rstyolo.options.parse import MODES, keys, options_class

PAGE = Path(__file__).parents[1] / "docs/keys.md"

_INTRODUCTION = """\
# Keys

<!-- Generated from rstyolo/options/ by `python -m scripts.write_keys_page`. Edit the options, not this page. -->

Every key of every mode. The same keys work on the [command line](commands.md), in a `cfg=` file and in
[Python](python.md). `rstyolo MODE --help` prints a mode's part of this page.
"""
_TABLE_HEADER = "| Key | Default | Meaning |\n|---|---|---|"


def _allowed(field: Field[Any], words: list[str]) -> str:
    low, high = field.metadata["low"], field.metadata["high"]
    if set(words) - {"True", "False"}:
        return ", ".join(f"`{word}`" for word in words)
    if high is None:
        return ""
    return f"at most {high:g}" if low is None else f"{low:g} to {high:g}"


def _row(field: Field[Any], words: list[str]) -> str:
    meaning = field.metadata["help"].replace("|", r"\|").replace("<", r"\<").replace("*", r"\*")
    if allowed := _allowed(field, words):
        meaning += f" ({allowed})"
    return f"| `{field.name}` | `{default_text(field)}` | {meaning} |"


def _groups(cls: type) -> dict[type, list[Field[Any]]]:
    """Group a mode's keys by the class that first declares each, which keeps the tables short."""
    bases = [base for base in reversed(cls.__mro__) if is_dataclass(base)]
    groups: dict[type, list[Field[Any]]] = {}
    for name, field in keys(cls).items():
        home = next(base for base in bases if name in [declared.name for declared in fields(base)])
        groups.setdefault(home, []).append(field)
    return groups


def render() -> str:
    """Return the page. A table that an earlier mode has shown is named, not repeated."""
    blocks = [_INTRODUCTION.strip(), " · ".join(f"[{mode}](#{mode})" for mode in MODES)]
    shown_under: dict[str, str] = {}
    for mode, summary in MODES.items():
        blocks += [f"## {mode}", summary]
        cls, words = options_class(mode), key_choices(mode)
        shared: dict[str, list[str]] = {}
        for home, group in _groups(cls).items():
            table = "\n".join([_TABLE_HEADER, *(_row(field, words[field.name]) for field in group)])
            first_mode = shown_under.setdefault(table, mode)
            if first_mode != mode:
                shared.setdefault(first_mode, []).extend(f"`{field.name}`" for field in group)
            elif home is cls:
                blocks += [f"**Keys of {mode} itself.**", table]
            else:
                blocks += [f"**{str(home.__doc__).splitlines()[0]}**", table]
        blocks += [f"As in [{other}](#{other}): {', '.join(names)}." for other, names in shared.items()]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
