import gzip
import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from rlx_humanoid import JOINT_NAMES, ReadOptions, read_motions
from tests.plugins.motions.samples import (
    NAMES,
    ROOT_NAMES,
    assert_same_poses,
    read,
    refusal,
    said,
    save_rows,
    sway,
    unitree_rows,
)

QPOS = sway(20)
ROWS = unitree_rows(QPOS).round(6)
PLAIN = "".join(",".join(f"{value:.6f}" for value in row) + "\n" for row in ROWS)
NAMED = ",".join(NAMES) + "\n" + PLAIN
either = pytest.mark.parametrize("text", [PLAIN, NAMED], ids=["plain", "named"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "walk1_subject1.csv"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def with_line(text, index, line):
    lines = text.splitlines()
    return "\n".join([*lines[:index], line, *lines[index:]]) + "\n"


def with_cell(text, line, column, cell):
    rows = [row.split(",") for row in text.splitlines()]
    rows[line - 1][column - 1] = cell
    return "".join(",".join(row) + "\n" for row in rows)


quote_all = each_line(lambda line: '"' + line.replace(",", '","') + '"')
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "cr cr lf": lambda text: text.replace("\n", "\r\r\n"),
    "no last newline": str.rstrip,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": each_line(lambda line: "  " + line.replace(",", "   ")),
    "comma and space": lambda text: text.replace(",", ", "),
    "comma and tab": lambda text: text.replace(",", ",\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": lambda text: text.replace(",", "\t").replace(".", ","),
    "decimal commas and spaces": lambda text: text.replace(",", " ").replace(".", ","),
    "decimal commas in quotes": lambda text: quote_all(text).replace(".", ","),
    "quotes": quote_all,
    "whole lines in quotes": each_line(lambda line: f'"{line}"'),
    "minus sign": lambda text: text.replace("-", "\u2212"),
    "full-width digits": lambda text: text.replace("1.", "\uff11\uff0e"),
    "capitals": str.upper,
    "words": lambda text: text.replace("_", " ").title(),
    "title": lambda text: "Take 3, left hip sore, 2024\n\n" + text,
    "padded title": lambda text: "Take 3" + "," * 35 + "\n" + "," * 35 + "\n" + text,
    "comments": lambda text: "# exported today\n" + with_line(text, 5, "# turn") + "# end\n",
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty lines": lambda text: "\n" + with_line(text, 5, "  ") + "\n\n" + "," * 35 + "\n",
    "code fence": lambda text: f"```csv\n{text}```\n",
    "trailing separator": each_line(lambda line: line + ","),
    "trailing separator on rows only": lambda text: re.sub(r"(\d)\n", r"\1,\n", text),
    "empty first column": each_line(lambda line: "," + line),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bom": lambda text: text.encode("utf-8-sig"),
    **{
        encoding: lambda text, encoding=encoding: ("Prise répétée\n" + text).encode(encoding)
        for encoding in ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac-roman")
    },
}


def assert_clean(path):
    motion = read(path)
    assert_same_poses(motion.qpos, QPOS)
    assert (motion.fps, motion.notices) == (30, ())


@either
@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_gives_the_same_clip(path, text, way):
    saved = SAVED[way](text)
    path.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    assert_clean(path)


@pytest.mark.parametrize("names", [None, NAMES, [f"V{n}" for n in range(1, 37)]], ids=["numbers", "names", "V1"])
@pytest.mark.parametrize(
    "how",
    [
        {},
        {"index": False},
        {"header": False},
        {"index_label": "frame"},
        {"index_label": "Unnamed: 0"},
        {"index_label": False},
        {"sep": ";", "decimal": ","},
        {"decimal": ","},
        {"sep": " "},
        {"sep": "\t", "encoding": "utf-16"},
        {"quoting": 2},
        {"float_format": "%.6e"},
    ],
    ids=str,
)
def test_what_pandas_writes(path, names, how):
    pd.DataFrame(ROWS, columns=names, index=range(100, 120)).to_csv(path, **how)
    assert_clean(path)


@pytest.mark.parametrize("delimiter", [" ", ","])
@pytest.mark.parametrize("between_names", [" ", ",", ", "])
@pytest.mark.parametrize("comments", ["# ", ""])
def test_the_header_that_numpy_writes_is_obeyed(path, delimiter, between_names, comments):
    np.savetxt(path, ROWS[:, ::-1], delimiter=delimiter, header=between_names.join(NAMES[::-1]), comments=comments)
    assert_clean(path)


@pytest.mark.parametrize(
    ("root", "joints"),
    [
        ("x y z qw qx qy qz", [name.removesuffix("_joint") for name in JOINT_NAMES]),
        ("px py pz quat_w quat_x quat_y quat_z", [f"q{n}" for n in range(1, 30)]),
        ("base_x base_y base_z base_qw base_qx base_qy base_qz", [f"joint_pos[{n}]" for n in range(29)]),
        ("tx ty tz rw rx ry rz", [f"{name}.pos" for name in JOINT_NAMES]),
        (" ".join(f"qpos_{n}" for n in range(7)), [f"qpos_{n}" for n in range(7, 36)]),
    ],
)
def test_columns_go_by_name_among_others(path, root, joints):
    table = pd.DataFrame(QPOS, columns=[*root.split(), *joints])
    table[[f"{name}_vel" for name in JOINT_NAMES]] = 9.0
    table["note"] = "fine, really"
    table.sample(frac=1, axis=1, random_state=0).to_csv(path)
    assert_clean(path)


@pytest.mark.parametrize("style", ["{} ({})", "{}[{}]", "{}_{}", "row"])
def test_units_in_the_header_are_obeyed(path, style):
    units = ["mm"] * 3 + [""] * 4 + ["deg"] * 29
    names = [style.format(n, unit) if unit and style != "row" else n for n, unit in zip(NAMES, units, strict=True)]
    header = ",".join(names) + ("\n" + ",".join(units) if style == "row" else "")
    np.savetxt(path, ROWS * ([1000] * 3 + [1] * 4 + [180 / np.pi] * 29), delimiter=",", header=header, comments="")
    assert_clean(path)


def test_column_numbers_are_no_frame_in_any_number_format(path):
    assert_clean(save_rows(path, np.r_[[np.arange(36)], ROWS]))


def test_a_first_row_without_numbers_is_no_header(path):
    path.write_text(",".join(["#N/A"] * 36) + "\n" + PLAIN)
    assert "line 1, column 1" in refusal(path)


def test_unknown_names_are_read_by_position_only_on_request(path):
    path.write_text(",".join(f"{chr(97 + n % 5)}{chr(97 + n // 5)}" for n in range(36)) + "\n" + PLAIN)
    assert "--joint-order" in refusal(path)
    assert_same_poses(read(path, joint_order="mujoco").qpos, QPOS)


@either
@pytest.mark.parametrize("line", [0, 7, 19])
@pytest.mark.parametrize(
    ("cell", "cause"),
    [("nan", "NaN"), ("-inf", "infinite"), ("", "missing"), ("#N/A", "'#N/A' is not"), ("(0.5)", "'(0.5)' is not")],
)
def test_a_bad_cell_names_the_file_line_and_column(path, text, line, cell, cause):
    line += 1 + (text is NAMED)
    path.write_text(with_cell(text, line, 1, cell))
    message = refusal(path)
    assert message.startswith(f"{path}: line {line}, column 1: ")
    assert cause in message


@either
def test_a_last_row_cut_at_any_character_is_refused(path, text):
    for lost in range(2, len(text.splitlines()[-1]) + 1):
        path.write_text(text[:-lost])
        assert re.search(rf"line {len(text.splitlines())}\b.*cut off", refusal(path)), lost


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN.replace(".", ","), "both the separator and the decimal mark"),
        (NAMED.replace(".", ","), "both the separator and the decimal mark"),
        (with_cell(PLAIN, 4, 9, '"1,234"'), "line 4, column 9: '1,234' is ambiguous"),
        (with_cell(PLAIN, 4, 9, "0.1,0.2"), "line 4: has 37 values, but the other rows have 36"),
        (with_cell(PLAIN, 4, 6, "9"), "frame 3 (line 4): the pelvis quaternion has length"),
        ((",".join(["0.5"] * 90) + "\n") * 36, "transpose"),
        (PLAIN[300:], "line 1: has"),
        ("".join(NAMED.splitlines(True)[:2]), "too short: a clip needs at least 2 frames, and it has 1"),
        (NAMED.splitlines()[0], "has no frames"),
        (NAMED + NAMED, "line 22, column 1: 'root_pos_x' is not a plain number"),
        (PLAIN + "Total\n", "line 21: 'Total' is not a row of numbers"),
        (NAMED.replace("root_quat_w,", ""), "line 1: names 35 columns, but the rows have 36"),
        (NAMED.replace("root_quat_w", "other"), "lacks a column of the pelvis rotation"),
        (NAMED.replace("right_knee", "left_knee"), "left_knee_joint twice"),
        (NAMED.replace("right_knee", "rihgt_knee"), "the G1 has no rihgt_knee_joint, and the file has no right_knee"),
        (NAMED.replace("root_pos_x", "root_pos_x (ft)"), "the unit 'ft'"),
        (",".join([*ROOT_NAMES, *(f"dof_{n}" for n in range(30) if n != 4)]) + "\n" + PLAIN, "lacks number 4"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_read_names_the_cause(path, text, cause):
    path.write_text(text)
    assert cause in refusal(path)


def test_rows_without_values_between_frames_are_skipped_only_on_request(path):
    path.write_text(with_line(PLAIN, 5, "," * 35))
    assert re.search("line 6 .*--empty-rows", refusal(path))
    assert_same_poses(read(path, empty_rows="skip").qpos, QPOS)


@pytest.mark.parametrize(("fps", "digits"), [(30, 2), (30, 3), (60, 3), (120, 4), (12.5, 2), (29.97, 6), (50, 2)])
def test_the_rate_follows_from_rounded_times(path, fps, digits):
    save_rows(path, np.c_[(5 + np.arange(20) / fps).round(digits), ROWS])
    assert read(path).fps == pytest.approx(fps, rel=1e-5)


@pytest.mark.parametrize("step", [1, 0.02])
def test_a_lost_frame_is_found_by_its_number_or_time(path, step):
    save_rows(path, np.c_[np.delete(np.arange(21), 8) * step, ROWS])
    assert re.search(r"line 9\).*Frames are missing", refusal(path))


def test_times_that_are_not_seconds_need_a_unit_or_the_rate(path):
    table = pd.DataFrame(ROWS, columns=NAMES, index=20 * np.arange(20))
    for label in ("time", "frame", None):
        table.to_csv(path, index_label=label)
        assert "env.motion_format.fps (--fps)" in refusal(path)
        assert read(path, fps=50).fps == 50
    table.to_csv(path, index_label="time (ms)")
    assert read(path).fps == 50


@pytest.mark.parametrize("title", ["# fps: 60", "Frame rate;60", "Walk, 60 Hz", "# FPS=60.0"])
def test_a_rate_above_the_table_is_obeyed(path, title):
    path.write_text(f"{title}\n{PLAIN}")
    motion = read(path)
    assert motion.fps == 60
    assert "the text above its rows" in said(motion)
    assert read(path, fps=25).fps == 25


def test_a_setting_that_every_file_contradicts_is_refused_and_one_that_some_need_is_not(path):
    pd.DataFrame(ROWS, columns=NAMES).assign(fps=60).to_csv(path)
    assert "itself shows 60, but env.motion_format.fps (--fps) is 25" in refusal(path, fps=25)
    for name in ("x_take.csv", "y_take.csv"):
        save_rows(path.with_name(name), ROWS)
    options = ReadOptions(fps=25, files=[{"name": "y_*", "fps": 40}])
    assert [motion.fps for motion in read_motions(path.parent, options)] == [60, 25, 40]


def test_a_quaternion_order_above_the_table_is_obeyed(path):
    np.savetxt(path, QPOS, header="position, quaternion (wxyz), joints")
    assert_clean(path)


def test_a_rate_is_never_assumed(tmp_path):
    assert "--fps" in refusal(save_rows(tmp_path / "take.csv", ROWS))
    path = save_rows(tmp_path / "take_102.bvh_60hz.csv", ROWS)
    assert read(path).fps == 60
    assert "its name" in said(read(path))
    assert (read(path, fps=50).fps, read(path, fps=50).notices) == (50, ())


@pytest.mark.parametrize(
    "words",
    ["walk, 60 fps, 300 frames", "60fps 300 frames", "frames 300 fps 60", "w_fps60", "take_2_fps_60", "w_60_fps_2"],
)
def test_a_number_beside_the_rate_is_not_taken_for_it(tmp_path, path, words):
    path.write_text(f"# {words}\n{PLAIN}")
    assert read(path).fps == read(save_rows(tmp_path / f"{words}.csv", ROWS)).fps == 60


def test_a_file_with_y_up_needs_the_setting(path):
    turn, rows = Rotation.from_euler("x", -90, degrees=True), ROWS.copy()
    rows[:, :3], rows[:, 3:7] = turn.apply(ROWS[:, :3]), (turn * Rotation.from_quat(ROWS[:, 3:7])).as_quat()
    pd.DataFrame(rows, columns=NAMES).to_csv(path)
    assert "--up" in refusal(path)
    assert_same_poses(read(path, up="y").qpos, QPOS)
