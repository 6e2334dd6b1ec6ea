import pandas as pd
import pytest

from credband.errors import InputError
from credband.tables.reading import read_table, target_values


def test_numbers_survive_a_file_to_the_last_bit(table, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False, encoding="utf-8-sig")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), table, check_exact=True)


def test_a_frame_gets_text_names_and_is_left_alone():
    frame = pd.DataFrame([[1, 2]], index=[7])
    assert read_table(frame).to_dict() == {"0": {0: 1}, "1": {0: 2}}
    assert frame.to_dict() == {0: {7: 1}, 1: {7: 2}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"x,y\n", "has no rows"),
        (b"x,y\n1,2,3\n", "Expected 2 fields in line 2"),
        (b"y,y\n1,2\n", "2 columns named 'y'"),
        (b"x,y\n\xe9,2\n", "not UTF-8"),
        (b"x,y\n1,2\n3\n", "row 2 has a missing value"),
        (b"x,y\n1,2\n3,NA\n", "row 2 has a missing value"),
        (b"x,y\n1,2\n3,high\n", "row 2 has the text 'high'"),
        (b"x,y\n1,1_000\n", "the text '1_000'"),
        (b'x,y\n1,"1,5"\n', "the text '1,5'"),
        (b"x,y\n1,1e999\n", "infinity"),
        (b"x,Y\n1,2\n", "no target column 'y'. Did you mean 'Y'"),
        (b"x;y;z;w\n1;2;3;4\n", "Its columns are 'x;y;z;w'"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        target_values(read_table(tmp_path / "t.csv"), "y")


def test_a_source_that_is_no_table_is_explained(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_table(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="path or a pandas DataFrame"):
        read_table([1, 2])
