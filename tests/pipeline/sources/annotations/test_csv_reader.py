import csv

import pytest

from prebake.pipeline.sources.annotations.raw import BATCH_ROWS
from support.side_annotations import ROWS, assert_only_fault, column, csv_text, save, values, written

CLEAN = csv_text(ROWS)
SEMICOLONS = csv_text(ROWS, ",", delimiter=";")
HEADER = "episode_index,timestamp,role,style,content\n"
SAVED = {
    "semicolons": SEMICOLONS,
    "semicolons with points": csv_text(ROWS, delimiter=";"),
    "tabs": csv_text(ROWS, delimiter="\t"),
    "tabs with decimal commas": csv_text(ROWS, ",", delimiter="\t"),
    "quoted decimal commas": csv_text(ROWS, ","),
    "all quoted": csv_text(ROWS, quoting=csv.QUOTE_ALL),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF between rows": csv_text(ROWS, lineterminator="\r\n"),
    "CRLF inside cells too": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip("\n"),
    "empty rows": "\n;;;;\n" + csv_text(ROWS, ",", delimiter=";", lineterminator="\n;;;;\n \n\n"),
    "title": '"Corrections\nof May",,\nby role, style and content\n\n' + CLEAN,
    "title with an open quote": '"6 plates\n' + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "trailing empty columns": csv_text(ROWS, lineterminator=",,\n"),
    "short rows": CLEAN.replace(",,\n", "\n"),
    "header spacing": CLEAN.replace("episode_index,timestamp", " Episode_Index , TIMESTAMP "),
    "integers as floats": CLEAN.replace("\n3,", "\n3.0,").replace("1200", "1200.0"),
    "integers with decimal commas": SEMICOLONS.replace("\n3;", "\n3,0;"),
    "stray spaces": CLEAN.replace("0,0.5,,user,subtask,", " 0 ,\xa00.5 , , user ,subtask ,"),
    "joined files": csv_text(ROWS[:2]) + "\ufeff" + csv_text(ROWS[2:]),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_a_spreadsheet_saves_it_reads_like_a_clean_one(tmp_path, text):
    assert values(written(tmp_path / "a.csv", text)) == values(save(tmp_path / "clean.jsonl", ROWS))


def test_only_an_empty_cell_is_null(tmp_path):
    texts = ["N/A", "007", "null", "NaN", "1,5", "2024-01-02", "=A1", " ", "", '6" plate']
    path = written(tmp_path / "A.TSV", HEADER.replace(",", "\t") + "".join(f"0\t0\tuser\tplan\t{t}\n" for t in texts))
    assert column(path, "content") == [text or None for text in texts]


def test_a_space_after_every_separator_is_not_part_of_the_text(tmp_path):
    rows = '\n0, 0, user, plan,"a, b"\n0, 1, user, plan, pour\n0, 2, user, plan, " c, d"\n'
    assert column(written(tmp_path / "a.csv", HEADER.replace(",", ", ") + rows), "content") == ["a, b", "pour", " c, d"]


def test_spaces_in_the_header_alone_leave_the_text_as_it_is(tmp_path):
    assert column(written(tmp_path / "a.csv", HEADER.replace(",", ", ") + "0,0,user,plan, a\n"), "content") == [" a"]


def test_places_are_the_lines_of_the_file(tmp_path):
    assert column(written(tmp_path / "a.csv", "Title\n\n" + CLEAN), "line") == [7, 9, 10, 4, 8]


def test_with_semicolons_a_comma_is_a_decimal_mark(tmp_path):
    path = written(tmp_path / "a.csv", HEADER.replace(",", ";") + "0;1,250;user;plan;a\n")
    assert column(path, "timestamp") == [1.25]


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        (HEADER + "0,0,user,plan,lift, then pour\n", "ambiguous-csv", ["line 2", "more cells", "quotes"]),
        (HEADER[:-1] + ",notes\n0,0,user,plan,lift, then pour,\n", "ambiguous-csv", ["line 2", "more cells"]),
        (HEADER[:-1] + ",notes\n0,0,user,plan,lift, then pour\n", "ambiguous-csv", ["line 2", "go on", "quotes"]),
        ("episode,start,subtask,plan\n0,1,lift, then pour\n", "ambiguous-csv", ["line 2", "'lift, then pour'"]),
        ("episode,start,notes,text\n0,1,blurry, dark\n", "ambiguous-csv", ["line 2", "go on"]),
        (
            "ep,time,camera,question,answer,notes\n0,1,wrist,If open, is it full?,yes\n",
            "ambiguous-csv",
            ["line 2", "go on"],
        ),
        (HEADER + '0,"1,250",user,plan,a\n', "ambiguous-csv", ["line 2", "'1,250'", "thousands"]),
        (SEMICOLONS.replace("1,033", "1.033"), "ambiguous-csv", ["line 2", "'1.033'", "thousands"]),
        (SEMICOLONS.replace("1200", "1.000"), "ambiguous-csv", ["frame_index", "'1.000'"]),
        ("0,0,user,plan,a\n" + HEADER, "ambiguous-csv", ["line 1", "above the header"]),
        (HEADER + '0,0,user,plan,"a\n0,1,user,plan,b\n', "bad-csv", ["line 2", "not closed"]),
        (HEADER + '0,0,user,plan,"a\n0,1,user,plan,"b"\n', "bad-csv", ["line 2", "not closed"]),
        (HEADER + "0,00:01.5,user,plan,a\n", "bad-number", ["line 2", "'00:01.5'", "seconds"]),
        ("0,0,user,plan,a\n", "missing-column", ["no header"]),
        ("", "missing-column", ["empty"]),
        ((HEADER + "\n0,0,user,plan,café\n").encode("cp1252"), "not-utf8", ["line 3", "UTF-8"]),
        (CLEAN.encode("utf-16"), "not-utf8", ["line 1"]),
        (HEADER.encode("utf-16-le"), "not-utf8", ["line 1"]),
    ],
    ids=lambda value: value if isinstance(value, str) and value.replace("-", "").isalnum() else "",
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_cause(tmp_path, text, kind, words):
    assert_only_fault(written(tmp_path / "a.csv", text), f"annotation-{kind}", "a.csv", *words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('episode,start,text,notes\n0,0,"lift, then pour"\n0,1,wipe,hard to see\n', ["lift, then pour", "wipe"]),
        ('episode,start,text,notes\n0,0,"lift, then pour", blurry\n0,1,"wipe", dark\n', ["lift, then pour", "wipe"]),
        ('episode,start,subtask,plan\n0,0,lift," make tea"\n0,1,, rest\n', ["lift", " make tea", " rest"]),
        ("episode, start, text, notes\n0, 0, lift, hard to see\n", ["lift"]),
        ("episode,start,text,notes,by\n0,0,lift,blurry, dark\n", ["lift"]),
        ("episode;start;text;notes\n0;0;lift; hard to see\n", ["lift"]),
    ],
)
def test_a_space_after_a_separator_alone_does_not_make_a_text_doubtful(tmp_path, text, expected):
    assert sorted(column(written(tmp_path / "a.csv", text), "content")) == sorted(expected)


def test_a_cut_text_is_found_after_cells_with_line_breaks_in_a_later_batch(tmp_path):
    rows = '1,0,"wipe\nthe table", dark\n' * (BATCH_ROWS + 5) + "0,1,lift, then pour\n"
    file = written(tmp_path / "a.csv", "Title\nepisode,start,text,notes\n" + rows)
    assert_only_fault(file, "annotation-ambiguous-csv", f"line {2 * (BATCH_ROWS + 5) + 3}: 'lift, then pour'")
