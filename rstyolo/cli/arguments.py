"""From the words of a command line to a command, keys and values."""

from collections import deque
from collections.abc import Collection, Sequence
from pathlib import Path

from rstyolo.options.advice import nearest
from rstyolo.options.parse import MODES
from rstyolo.options.ultralytics import OTHER_COMMANDS, OTHER_TASKS
from rstyolo.utils.errors import UserError

_SYNONYMS = {"help": "--help", "-h": "--help", "--version": "version"} | {f"mode={mode}": mode for mode in MODES}


def command_first(words: Sequence[str], commands: Collection[str]) -> list[str]:
    """Move the command to the front, and drop the task ``obb``. Without a command, ``cfg=`` may name the mode."""
    words = [_SYNONYMS.get(word, word) for word in _join_split_values(words)]
    command = next((word for word in words if word in commands), None)
    if command is None and (not words or words[0].startswith("-") or "--help" in words):
        return [word for word in words if word != "obb"]
    if command is None:
        command = _mode_in_cfg(words)
        words.insert(0, command)
    place = words.index(command)
    before, after = words[:place], words[place + 1 :]
    if after and after[0] in ("obb", *OTHER_TASKS):
        before.append(after.pop(0))
    for word in before:
        if word in OTHER_TASKS:
            raise UserError(f"rstyolo detects rotated boxes only, so leave out '{word}'")
    return [command, *(word for word in before if word != "obb"), *after]


def _mode_in_cfg(words: Sequence[str]) -> str:
    from rstyolo.utils.yaml_io import read_yaml

    guess = next((word for word in words if word != "obb" and "=" not in word), "")
    if guess in OTHER_COMMANDS:
        raise UserError(f"rstyolo has no command '{guess}': {OTHER_COMMANDS[guess]}")
    for word in words:
        name, _, value = word.partition("=")
        if name == "cfg" and (mode := str(read_yaml(Path(value).expanduser()).get("mode"))) in MODES:
            return mode
    raise UserError(f"name a mode: {', '.join(MODES)}.{nearest(guess, MODES)}")


def _join_split_values(words: Sequence[str]) -> list[str]:
    """Join what the shell split at spaces: ``a = 1`` and ``classes=[0, 2]``."""
    joined: list[str] = []
    for word in words:
        previous = joined[-1] if joined else ""
        _, equals, value = previous.partition("=")
        list_is_open = value.startswith("[") and "]" not in value
        value_is_missing = bool(equals) and not value and "=" not in word
        if previous and (word.startswith("=") or value_is_missing or list_is_open):
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def _is_value_of(name: str, word: str, known: Collection[str], switches: Collection[str]) -> bool:
    """Tell whether the word after ``--name`` is its value, and not the next key."""
    if word.startswith("--") or word.partition("=")[0] in known:
        return False
    return name not in switches or "=" not in word


def read_words(words: Sequence[str], known: Collection[str], switches: Collection[str]) -> dict[str, str]:
    """Read ``key=value``, ``--key value`` and bare ``switches``, which mean True."""
    values: dict[str, str] = {}
    waiting = deque(_join_split_values(words))
    while waiting:
        word = waiting.popleft()
        name, equals, value = word.removeprefix("--").partition("=")
        name = name.replace("-", "_").rstrip(",")
        if equals:
            value = value.removesuffix(",")
        elif word.startswith("--") and waiting and _is_value_of(name, waiting[0], known, switches):
            value = waiting.popleft().removesuffix(",")
        elif name in known and name not in switches:
            raise UserError(f"{name} needs a value, as in {name}=…")
        elif not name.isidentifier():
            raise UserError(f"'{word}' is not key=value; put quotes round a value with spaces or a * in it")
        else:
            value = "True"
        if values.setdefault(name, value) != value:
            raise UserError(f"{name} is given twice, with different values")
    return values
