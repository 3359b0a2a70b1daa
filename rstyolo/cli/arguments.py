"""From the words of a command line to keys and values."""

from collections.abc import Collection, Sequence

from rstyolo.utils.errors import UserError


def _joined(words: Sequence[str]) -> list[str]:
    """Mend what the shell split: ``a = 1`` and ``classes=[0, 2]``."""
    joined: list[str] = []
    for word in words:
        before = joined[-1] if joined else ""
        open_list = before.partition("=")[2].startswith("[") and "]" not in before
        awaiting = before.endswith("=") and before.count("=") == 1 and "=" not in word
        if before and (word.startswith("=") or awaiting or open_list):
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def read_words(words: Sequence[str], known: Collection[str], switches: Collection[str]) -> dict[str, str]:
    """Read ``key=value``, ``--key value`` and bare ``switches``, which mean True."""
    values: dict[str, str] = {}
    waiting = _joined(words)[::-1]
    while waiting:
        word = waiting.pop()
        name, equals, value = word.removeprefix("--").partition("=")
        name = name.replace("-", "_").rstrip(",")
        if not equals:
            follows = waiting[-1] if waiting and word.startswith("--") else "--"
            is_key = follows.startswith("--") or follows.partition("=")[0] in known
            if not is_key and (name not in switches or follows.lower() in ("true", "false") or name == "resume"):
                value = waiting.pop()
            elif name in known and name not in switches:
                raise UserError(f"{name} needs a value, as in {name}=…")
            elif not name.isidentifier():
                raise UserError(f"'{word}' is not key=value; put quotes round a value with spaces or a * in it")
            else:
                value = "True"
        value = value.removesuffix(",")
        if values.setdefault(name, value) != value:
            raise UserError(f"{name} is given twice, with different values")
    return values
