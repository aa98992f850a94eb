import socket

import pytest

import rlx
from rlx_sweep import cluster, grid
from tests.plugins.mlflow import toy


@pytest.fixture
def project(tmp_path, monkeypatch):
    toy.install(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0,1,2", ["0", "1", "2"]),
        ("[64,64],[8]", ["[64,64]", "[8]"]),
        ("{a: 1, b: ']'},{}", ["{a: 1, b: ']'}", "{}"]),
        ("'a,b', \"c,d\"", ["'a,b'", '"c,d"']),
        ("it's,hers", ["it's", "hers"]),
        ("${oc.env:A,b}", ["${oc.env:A,b}"]),
    ],
)
def test_only_outer_commas_separate_values(text, values):
    assert grid.split_values(text) == values


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["seed=0,", "1"], "seed has an empty value"),
        (["seed"], "is not KEY=VALUE"),
        (["seed=0", "seed=1"], "seed is given twice"),
        ([f"k{i}=0,1" for i in range(40)], "the limit is 10,000"),
        (["seed=0,1", "agent.slope=1,steep"], r"(?s)with seed=0 agent.slope=steep: .*agent.slope"),
    ],
)
def test_mistakes_are_refused_before_any_run(project, overrides, message):
    with pytest.raises(rlx.InputError, match=message):
        grid.expand("toy.yaml", overrides)


def test_a_run_is_known_by_its_recipe_however_the_grid_is_written(project):
    first = grid.expand("toy.yaml", ["seed=0,1", "agent.slope=2,2.0"])
    assert [point.label for point in first] == ["seed=0 agent.slope=2.0", "seed=1 agent.slope=2.0"]
    for point in first:
        point.folder(project).mkdir()

    wider = grid.expand("toy.yaml", ["agent.slope=2,3", "seed=1", "mlflow.experiment=elsewhere"])
    assert wider[0].folder(project) == first[1].folder(project)
    assert not wider[1].folder(project).exists()


def test_values_cannot_lead_a_folder_astray(project):
    folders = {point.folder(project) for point in grid.expand("toy.yaml", ["agent.note=../../a,../../A,a/b,a*b"])}
    assert len({folder.name.lower() for folder in folders}) == 4
    assert {folder.parent for folder in folders} == {project}


def test_an_address_where_nothing_listens_is_refused():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(rlx.InputError, match="nothing answers at"):
            cluster.check_address(address)
        unused.listen()
        cluster.check_address(address)


def test_without_ray_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(rlx.InputError, match="pip install ray"):
        cluster.require_ray()
