import joblib
import pytest

from rlx_humanoid import ReadOptions, read_motions
from tests.plugins.motions.samples import WRITERS, asap_record, refusal, sway


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        WRITERS["ufo npz" if name.endswith("npz") else "ufo csv"](folder / name, sway(5), 30)


def names(source):
    return [motion.name for motion in read_motions(str(source), ReadOptions())]


def test_a_folder_gives_its_motions_and_leaves_the_rest(tmp_path):
    fill(tmp_path, "b.CSV", "a.npz", "more/c.txt", "more/d", ".cache/e.csv")
    for name in ("README.md", "LICENSE", "._a.npz", "video.mp4"):
        (tmp_path / name).write_text("words")
    (tmp_path / "more" / "loop").symlink_to(tmp_path)
    motions = read_motions(str(tmp_path), ReadOptions())
    assert [motion.name for motion in motions] == ["a", "b", "c", "d"]
    assert motions[0].notices == (f"{tmp_path}: passed over, as no motion files: video.mp4.",)


def test_names_are_lengthened_only_until_they_differ(tmp_path):
    fill(tmp_path, "x/walk.csv", "y/walk.csv", "y/walk.npz", "y/run.csv")
    joblib.dump({"one/hop": asap_record(sway(5)), "two/hop": asap_record(sway(5))}, tmp_path / "z.pkl")
    assert names(tmp_path) == ["x/walk", "run", "y/walk.csv", "y/walk.npz", "z/one/hop", "z/two/hop"]


def test_globs_home_and_brackets(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    fill(tmp_path, "sét [1]/walk[2].csv", "sét [1]/run.csv", "sét [1]/deep/walk3.csv")
    assert names("~/sét [1]/walk[2].csv") == ["walk[2]"]
    assert names("~/sét [1]/walk*") == ["walk[2]"]
    assert names("~/sét [1]/**/walk*.csv") == ["walk3", "walk[2]"]
    monkeypatch.chdir(tmp_path / "sét [1]")
    assert names("r*.csv") == ["run"]


def test_all_bad_files_are_reported_at_once(tmp_path):
    fill(tmp_path, "good.csv")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "pointer.pkl").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "link.npz").symlink_to(tmp_path / "gone")
    heading, *lines = refusal(tmp_path).splitlines()
    assert "3 motions cannot be read" in heading
    assert [line.split()[0] for line in lines] == [f"{tmp_path / n}:" for n in ("empty.csv", "link.npz", "pointer.pkl")]


@pytest.mark.parametrize(
    ("source", "cause"), [("gone.csv", "no such file"), ("*.csv", "no motion files"), (".", "no m")]
)
def test_nothing_there(tmp_path, source, cause):
    assert cause in refusal(tmp_path / source)
