"""How a grid becomes runs. They are done in this process, and take no steps."""

import pytest

import rlx
from tests.plugins.mlflow import toy

RECIPE = toy.recipe_of_this_process() | {"train": {"env_steps": 0}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    toy.install(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("override", "key", "values"),
    [
        ("agent.pauses=[64,64],[8]", "pauses", [[64, 64], [8]]),
        ("agent={slope: 1, note: ']'},{note: b}", "note", ["]", "b"]),
        ("agent.note='a,b', \"c,d\"", "note", ["a,b", "c,d"]),
        ("agent.note=it's,hers", "note", ["it's", "hers"]),
        ("agent.note=${oc.env:RLX_UNSET,b}", "note", ["${oc.env:RLX_UNSET,b}"]),
    ],
)
def test_only_outer_commas_separate_values(override, key, values):
    assert [run.recipe["agent"][key] for run in rlx.sweep(RECIPE, override)] == values


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["seed=0,", "1"], "seed has an empty value"),
        (["seed"], "is not KEY=VALUE"),
        (["seed=0", "seed=1"], "seed is given twice"),
        ({"seed": []}, "seed has no values"),
        ([f"k{i}=0,1" for i in range(40)], "the limit is 10,000"),
        (["seed=0,1", "agent.slope=1,steep"], r"(?s)with seed=0 agent.slope=steep: .*agent.slope"),
    ],
)
def test_mistakes_are_refused_before_any_run(project, overrides, message):
    with pytest.raises(rlx.InputError, match=message):
        rlx.sweep(RECIPE, overrides)
    assert not (project / "runs").exists()


def test_a_run_is_known_by_its_recipe_however_the_grid_is_written(capsys):
    first = rlx.sweep(RECIPE, ["seed=0,1", "agent.slope=2,2.0"])
    assert [run.folder.name[:-11] for run in first] == ["seed-0-agent.slope-2.0", "seed-1-agent.slope-2.0"]
    wider = rlx.sweep(RECIPE, ["agent.slope=2,3", "seed=1", "mlflow.experiment=elsewhere"])
    assert wider[0].folder == first[1].folder
    assert "1 already finished, 1 to do" in capsys.readouterr().out


def test_values_cannot_lead_a_folder_astray(project):
    folders = {run.folder for run in rlx.sweep(RECIPE, ["agent.note=../../a,../../A,a/b,a*b"], "out")}
    assert len({folder.name.lower() for folder in folders}) == 4
    assert {folder.parent for folder in folders} == {project / "out"}
