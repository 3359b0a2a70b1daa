from pathlib import Path

import pytest

from rstyolo.utils.errors import UserError
from rstyolo.utils.limits import MAX_YAML_BYTES
from rstyolo.utils.yaml_io import read_yaml, write_yaml
from tests.helpers import write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    path = write("a.yaml", f"names: [bâteau, 船]{newline}nc: 2{newline}".encode(encoding))
    assert read_yaml(path) == {"names": ["bâteau", "船"], "nc": 2}


def test_chosen_keys_stay_as_written():
    path = write("a.yaml", "names: {0: no, 1: 007}\nflag: no\npath:\n")
    expected = {"names": {"0": "no", "1": "007"}, "flag": False, "path": None}
    assert read_yaml(path, as_text={"names", "path"}) == expected


def test_what_is_written_reads_back_in_order():
    values = {"z": "no", "a": ["007", "船"], "n": 1e-5}
    write_yaml(Path("a.yaml"), values)
    assert list(read_yaml(Path("a.yaml")).items()) == list(values.items())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: [", "not valid YAML.*line 1"),
        ("- 1", "key: value"),
        ("a: 2024-13-45", "not valid YAML"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: bâteau".encode("cp1252"), "save the file as UTF-8"),
        ("a: " + "[" * 600 + "]" * 600, "nested too deeply"),
        ("a: &a [*a, *a]", "aliases"),
        ("#" * (MAX_YAML_BYTES + 1), "over the limit"),
    ],
    ids=["syntax", "list", "date", "code", "encoding", "depth", "aliases", "size"],
)
def test_a_bad_file_is_named_with_its_fault(content, message):
    with pytest.raises(UserError, match=rf"a\.yaml.*{message}"):
        read_yaml(write("a.yaml", content))
