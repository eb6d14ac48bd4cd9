import csv
import io

from vizaug.io.csv_export import encode_csv


def test_text_never_starts_a_formula_and_numbers_stay_numbers():
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "'=1"]
    harmless = ["cat\r=1", 'a,"=1', "Straße"]
    data = encode_csv([texts, harmless, [-1, -0.5]])
    rows = list(csv.reader(io.StringIO(data.decode(), newline="")))
    assert rows == [[f"'{text}" for text in texts], harmless, ["-1", "-0.5"]]
