"""Users' own YAML files, as they really come."""

import pytest

from legged_rl.errors import UserError
from legged_rl.settings import compose, load_config, to_yaml
from legged_rl.settings.files import data_folder, dump_yaml, read_yaml

VELOCITY = (data_folder("tasks") / "velocity.yaml").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_any_encoding_line_ending_and_path(tmp_path, encoding, newline):
    path = tmp_path / "l'été (1), a=b ${x}.yaml"
    path.write_text(VELOCITY.replace("name: velocity", "name: été"), encoding=encoding, newline=newline)
    task = compose([f"task={path}"]).task
    assert task.name == "été"
    assert vars(task) | {"name": "velocity"} == vars(compose(["task=velocity"]).task)


def test_a_task_extends_another_and_the_command_line_overrides_its_recipe(tmp_path):
    text = "extends: rough\nrewards: {alive: null, power: {weight: -1}}\nrecipe: {gpu: {algo: {epochs: 7}, seed: 5}}"
    (tmp_path / "mine.yaml").write_text(text)
    cpu, gpu = (compose([f"task={tmp_path / 'mine.yaml'}", key]) for key in ("terrain=flat", "preset=gpu"))
    assert cpu.task.rewards["power"] == {"weight": -1, "ramp_from": 0.15}
    assert not {"alive", "foot_swing"} & cpu.task.rewards.keys()
    assert (cpu.algo.epochs, cpu.seed, cpu.sim.collisions, len(cpu.terrain.tiles)) == (1, 0, "all", 0)
    assert (gpu.algo.epochs, gpu.seed, len(gpu.terrain.tiles)) == (7, 5, 6)


def test_a_saved_config_loads_as_it_was(tmp_path):
    config = compose(["preset=gpu", "sim=genesis", "algo.learning_rate=1e-5", "~task.rewards.alive", "robot.kp=20"])
    (tmp_path / "config.yaml").write_text(to_yaml(config))
    assert load_config(tmp_path / "config.yaml") == config
    assert (config.sim.name, config.algo.learning_rate) == ("genesis", 1e-5)
    assert "alive" not in config.task.rewards


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VELOCITY.replace("episode_length", "episode_lenght"), "Did you mean 'task.episode_length'"),
        (VELOCITY.replace("control_dt: 0.02\n", ""), "task.control_dt is missing"),
        (VELOCITY + "name: again\n", "'name' is given twice"),
        ("name: flat\n\trewards: 1\n", "line 2"),
        ("extends: rouhg", "Did you mean 'rough'"),
        ("extends: flat\nrecipe: {cpuu: {}}", "Did you mean 'cpu'"),
        ("extends: flat\nrecipe: {cpu: [1]}", "task.recipe.cpu must be a mapping"),
        ("extends: flat\nrecipe: {cpu: {iteration: 1}}", "Did you mean 'iterations'"),
        ("", "must hold a mapping"),
        ("name: !!python/object/apply:os.getcwd []", "line 1"),
        ("a: &a [*a]", "more than the limit"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=range(12),
)
def test_a_faulty_file_is_named_with_its_cause(tmp_path, text, message):
    (tmp_path / "task.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        compose([f"task={tmp_path / 'task.yaml'}"])


def test_an_exponent_is_a_number_at_any_depth_and_quoted_text_stays_text(tmp_path):
    (tmp_path / "a.yaml").write_text("a: {b: [1e-3, -1.5E3, .5e1]}\nname: '1e3'\nother: 1e3x")
    expected = {"a": {"b": [0.001, -1500, 5]}, "name": "1e3", "other": "1e3x"}
    assert read_yaml(tmp_path / "a.yaml") == expected
    (tmp_path / "a.yaml").write_text(dump_yaml(expected))
    assert read_yaml(tmp_path / "a.yaml") == expected
