import codecs
import contextlib
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rlx
from rlx._yaml import parse, to_yaml
from tests.core.helpers import ROOT, TOY, refusal, write

TEXT = TOY.read_text()
reuses_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])


def resolved(recipe=TOY, *overrides):
    return rlx.check(recipe, overrides).recipe


def child(text, name="child.yaml"):
    return write(name, f"extends: {TOY}\n{text}")


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        f"# Référence\n---\n{TEXT}\n\n---\n".encode(),
        TEXT.replace("120", "1.2e2").replace("0.05", "5e-2").replace("40", "4_0").replace("20", "020").encode(),
        TEXT.replace("120", "'120'").encode(),
    ],
)
def test_a_file_saved_another_way_is_the_same_recipe(content):
    Path("my résumé.yaml").write_bytes(content)
    assert resolved("my résumé.yaml") == resolved()


@pytest.mark.parametrize(
    ("override", "value"),
    [
        ("train.env_steps=1e6", 1_000_000),
        ("train.env_steps=1_000_000", 1_000_000),
        ("train.minutes=3e-4", 0.0003),
        ("train.eval_every=null", None),
        ("train.save_replay=no", False),
        ("env.label=no", "no"),
        ("env.label=1:30", "1:30"),
        ("env.label=2024", "2024"),
        ("env.label==SUM(A1)", "=SUM(A1)"),
        ('env.label=[bold] it\'s "on" #1', '[bold] it\'s "on" #1'),
        ("env.label=${name}-${env.num_envs}", "toy-4"),
        ("env.label=${.type}", "drift"),
        ("agent.sizes=[3, 1e2]", [3, 100]),
    ],
)
def test_overrides_mean_what_they_seem_to(override, value):
    section, key = override.partition("=")[0].split(".")
    found = resolved(TOY, override)[section][key]
    assert (found, type(found)) == (value, type(value))


def test_layers_merge_in_order_and_lists_are_replaced():
    child("agent: {sizes: [5, 6, 7], optimiser: {momentum: 0.9}}\nseed: 1", "base/middle.yaml")
    write("top.yaml", "extends: base/middle.yaml\nseed: 2\nagent: {sizes: [8, 9]}\nenv: {num_envs: '${seed}'}")
    recipe = resolved("top.yaml", "seed=5", "agent.sizes[1]=4")
    assert recipe["agent"]["optimiser"] == {"learning_rate": 0.05, "momentum": 0.9}
    assert (recipe["agent"]["sizes"], recipe["env"]["num_envs"]) == ([8, 4], 5)


def test_anchors_and_merge_keys_work():
    recipe = resolved(child("buffers:\n  replay: &ring {type: ring, capacity: 9}\n  spare: {<<: *ring, type: fixed}"))
    assert recipe["buffers"]["spare"] == {"type": "fixed", "capacity": 9}


def test_a_resolved_recipe_resolves_to_itself():
    recipe = resolved(TOY, "env.label=1e3 \\${literal}", "name='1e3'", "env.file=here")
    assert resolved(write("elsewhere/again.yaml", to_yaml(recipe))) == resolved(recipe) == recipe
    assert rlx.make_env(recipe).spec.num_envs == 4


@reuses_fixtures
@given(st.lists(st.text() | st.sampled_from(["1e3", "None", "~", "1_0", " 1", "no"]) | st.floats(-1e30, 1e30)))
def test_written_values_read_back(values):
    assert parse(to_yaml({"values": values}), "text")[0] == {"values": values}


def test_a_new_type_drops_what_only_the_old_one_knew():
    recipe = child("agent: {type: twin, twin_weight: 2}\nbuffers: {expert: {type: fixed}}")
    report = rlx.check(recipe, ["agent.type=regressor"])
    assert "twin_weight" not in report.recipe["agent"]
    assert "buffers.expert" not in report.memory_bytes
    assert "no use for agent.twin_weight" in report.notices[0]
    assert "buffers.expert is left unbuilt" in report.notices[-1]
    assert "agent.twin_weight: unknown key" in refusal(recipe, "agent.type=regressor", "agent.twin_weight=3")


def test_paths_start_from_the_file_that_sets_them(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    here = Path.cwd()
    for name in ("base/dätä 1.csv", "dätä 1.csv", "only_here/a.csv"):
        write(name, "")
    child("env: {file: dätä 1.csv, more_files: [only_here/*.csv, absent, ~/x, ../up]}", "base/base.yaml")
    write("other/top.yaml", "extends: ../base/base.yaml")

    env = resolved("other/top.yaml")["env"]
    assert env["file"] == str(here / "base/dätä 1.csv")
    assert env["more_files"] == list(
        map(str, [here / "only_here/*.csv", here / "base/absent", tmp_path / "x", here / "up"])
    )
    env = resolved("other/top.yaml", "env.more_files=['${env.file}', dätä 1.csv]")["env"]
    assert env["more_files"] == [str(here / "base/dätä 1.csv"), str(here / "dätä 1.csv")]
    assert resolved(TOY, "env.file=builtin")["env"]["file"] == "builtin"


def test_shipped_recipes_are_found_by_name(monkeypatch):
    monkeypatch.delenv("RLX_DISABLE_PLUGINS")
    for recipe in ("defmarl", write("mine.yaml", "extends: defmarl")):
        assert rlx.make_env(recipe).spec == rlx.make_env(ROOT / "recipes/defmarl.yaml").spec
    assert "Did you mean 'defmarl'?" in refusal("defmalr")


def test_all_mistakes_are_reported_together_with_file_line_and_key():
    recipe = child(
        "sead: 1\n"
        "env:\n"
        "  num_envs: 0\n"
        "  label: a\n"
        "  file: b\n"
        "agent:\n"
        "  optimiser: {learning_rat: 1, momentum: high}\n"
        "  updates_per_step: true\n"
        "buffers: {replay: {type: rnig}}\n"
    )
    lines = refusal(recipe, "train.env_steps=1.5", "agent.momentum=1", "oops").splitlines()
    assert lines[0] == "8 mistakes:"
    assert {line.strip() for line in lines[1:]} == {
        "child.yaml, line 2: sead: unknown key. Did you mean 'seed'?",
        "child.yaml, line 4: env.num_envs: should be greater than 0 (got 0)",
        "child.yaml, line 8: agent.optimiser.learning_rat: unknown key. Did you mean 'learning_rate'?",
        "child.yaml, line 8: agent.optimiser.momentum: should be a number, such as 0.5 or 3e-4 (got 'high')",
        "child.yaml, line 10: buffers.replay.type: no buffer named 'rnig' is installed. Did you mean 'ring'?",
        "override: train.env_steps: should be a whole number, such as 1000 or 1e3 (got 1.5)",
        "override: agent.momentum: unknown key. Did you mean 'optimiser.momentum'?",
        "override 'oops': expected key=value, such as seed=1",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("env:\n\tnum_envs: 3", "child.yaml, line 3: a tab before 'num_envs'"),
        ("env: {num_envs: 3\nseed: 1", "child.yaml, line 3: not valid YAML"),
        ("env: {num_envs: ${seed}}", "put quotes around"),
        ("seed: !!python/object/apply:int [1]", "YAML tags"),
        ("seed: !!int one", "not valid YAML"),
        ("seed: 1\nseed: 2", "line 3: seed: already set on line 2"),
        ("seed: 1\n---\nseed: 2", "one YAML document"),
        ("seed: ${nowhere}", "seed: cannot resolve ${nowhere}"),
        ("seed: ${seed}", "leads back to itself"),
        ("mlflwo: {uri: x}", "mlflwo: unknown key"),
        ("seed: ${oc.env:NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE"),
        ("seed: ${oc.decode:1}", "an interpolation is ${dotted.key}"),
        ("seed: ???", "seed: has no value yet"),
        ("seed: true", "seed: should be a number (got true)"),
        ("train: {minutes: nan}", "train.minutes: should be a finite number"),
        ("train: {best_mode: least}", "should be 'min' or 'max'"),
        ("env_steps: 3", "Did you mean 'train.env_steps'?"),
        ("agent: twin", "name the agent with agent.type"),
        ("agent: null", "agent.type: must name the agent. Choose from: regressor, twin."),
        ("agent: {type: fb_cpr}", "pip install ./plugins/fb ./plugins/fb-cpr "),
        ("extend: sac", "Did you mean 'extends'?"),
        ("agent: {type: 'tests.core.toys:Ring'}", "is not a subclass of rlx.Agent"),
        ("agent: {type: 'absent:Agent'}", "cannot import absent:Agent"),
        ("evaluators: {../up: {type: size}}", "use letters, digits"),
        ("diary: {mod: calm}", "diary.mod: unknown key. Did you mean 'mood'?"),
    ],
)
def test_a_mistake_gets_one_message_that_names_it(text, expected):
    message = refusal(child(text))
    assert expected in message
    assert "\n" not in message


def test_files_that_are_not_recipes():
    Path("legacy.yaml").write_bytes("seed: 1\nname: é".encode("cp1252"))
    write("a.yaml", "extends: b.yaml")
    write("b.yaml", "extends: a.yaml")
    assert "legacy.yaml, line 2: this is not UTF-8" in refusal("legacy.yaml")
    assert "a.yaml -> b.yaml -> a.yaml" in refusal("a.yaml")
    assert "is empty" in refusal(write("empty.yaml", "# nothing"))
    assert "is not a recipe" in refusal(write("list.yaml", "- 1"))
    assert "is a folder" in refusal(".")


def test_the_section_of_an_absent_listener_is_only_a_notice(monkeypatch):
    monkeypatch.setattr("rlx._registry.entry_points", lambda group: entry_points(group=group, name="toys"))
    monkeypatch.delenv("RLX_DISABLE_PLUGINS")
    monkeypatch.syspath_prepend(write("elsewhere/empty.py", "").parent)  # So the plugins are loaded anew.
    report = rlx.check(TOY, ["mlflow.experiment=x"])
    assert "the section mlflow has no effect" in report.notices[0]
    assert "pip install ./plugins/mlflow" in report.notices[0]
    assert report.recipe["mlflow"] == {"experiment": "x"}


def doubling(first, template):
    return "\n".join([f"k0: {first}", *(template.format(new=index + 1, old=index) for index in range(28))])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 1_000_001, "at most 1,000,000 bytes"),
        ("a: " + "[" * 100_000, "nest"),
        ("a: [" + "1," * 100_000 + "]", "at most 20,000 values"),
        ("a: " + "[" * 40 + "]" * 40, "at most 32 deep"),
        ("a: &a [*a]", "at most 32 deep"),
        (doubling("&k0 [x]", "k{new}: &k{new} [*k{old}, *k{old}]"), "at most 20,000 values"),
        (doubling("&k0 {x: 1}", "k{new}: &k{new} {{<<: [*k{old}, *k{old}]}}"), "at most 20,000 values"),
        (doubling("x", "k{new}: ${{k{old}}}${{k{old}}}"), "at most 2,000 references"),
        (doubling("[x]", "k{new}: ['${{k{old}}}', '${{k{old}}}']"), "at most 2,000 references"),
        ("a: '" + "${oc.env:A," * 500 + "}" * 500 + "'", "at most 32 braces"),
    ],
    ids=["size", "depth", "values", "nested", "recursion", "aliases", "merges", "text", "lists", "defaults"],
)
def test_limits(text, limit):
    assert limit in refusal(write("large.yaml", text))


@settings(reuses_fixtures, max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(TEXT)),
            st.integers(0, 12),
            st.sampled_from([*"\t\n\0:{}[]&*!'\"-#?,é ", "", "${", "${env}", "null", "<<: ", "1e999", "[]", "{}"]),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_a_corrupted_recipe_is_valid_or_gets_our_own_error(edits):
    text = TEXT
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    with contextlib.suppress(rlx.InputError):
        recipe = resolved(write("corrupted.yaml", text))
        assert resolved(recipe) == recipe


@pytest.mark.parametrize("text", ["1.10", "007", "2024_01_05", "1e3", "12"])
def test_text_that_looks_like_a_number_keeps_its_spelling(text):
    in_file = write("own.yaml", f"extends: {TOY}\nname: {text}\nenv: {{file: {text}}}")
    for recipe in (
        resolved(in_file),
        resolved(TOY, f"name={text}", f"env.file={text}"),
        resolved(TOY, f"name={text}", f"env={{file: {text}}}"),
    ):
        assert (recipe["name"], recipe["env"]["file"]) == (text, str(Path(text).absolute()))
    assert resolved(in_file, "name=5")["name"] == "5"


def test_a_wrong_device_and_a_huge_count_are_reported_with_the_other_mistakes():
    message = refusal(TOY, "device=gpu", "env.num_envs=1e30")
    assert "device: should be auto, cpu, cuda or cuda:N (got 'gpu')" in message
    assert "env.num_envs: is too large for a whole number (got 1e+30)" in message
    assert resolved(TOY, "device=CUDA:1")["device"] == "cuda:1"
