from pathlib import Path

import numpy as np
import pytest

from rstyolo.data.formats.base import LabelFile
from rstyolo.data.formats.rows import plain_table, split_rows, to_table
from rstyolo.utils.errors import UserError


def test_a_plain_table_has_the_numbers_and_lines_of_its_rows():
    table = plain_table(["# a comment", "0 .5\t1e-3 ", "", "  1 -2 +3 "], (3,))
    assert table.lines == [2, 4]
    assert table.values.tolist() == [[0, 0.5, 0.001], [1, -2, 3]]


@pytest.mark.parametrize("row", ["1 2", "1 2 3 4", "1 2 nan", "1 2 1e999", "1 2 0,5", "1 2 3 # note", "1 2 car"])
def test_a_row_at_fault_is_not_plain_and_is_named(row):
    lines = ["0 1 2", "", row, "0 1 2"]
    assert plain_table(lines, (3,)) is None
    with pytest.raises(UserError, match=r"a\.txt, line 3"):
        to_table(LabelFile(Path("a.txt"), lines), split_rows(lines), (3,), "a b c")


def test_the_fast_parser_reads_the_same_floats_as_python():
    values = np.random.default_rng(0).normal(size=(50, 9)) * 10.0 ** np.arange(-4, 5)
    lines = [" ".join(map(repr, row)) for row in values.tolist()]
    assert np.array_equal(plain_table(lines, (9,)).values, values)
