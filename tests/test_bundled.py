"""The policy that ships, and the examples in the manual."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w

import wmloco
from rig import DOMAIN, ROBOT_PYTHON
from test_export import largest_difference
from wmloco.deploy.runtime import OnnxPolicy
from wmloco.evaluation.actors import TorchActor
from wmloco.files import BUNDLED
from wmloco.learn.checkpoint import read_checkpoint
from wmloco.presets import extend_config, make_config

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_bundled_policy_is_a_finished_run_of_the_long_preset():
    checkpoint = read_checkpoint()
    assert checkpoint.config == make_config("long") and checkpoint.origin.steps >= checkpoint.config.steps
    assert re.fullmatch("[0-9a-f]{40}", checkpoint.origin.commit)
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 5e6


def test_the_long_run_can_be_trained_on(tmp_path):
    source = DOCS.parent / "checkpoints" / "long.pt"
    _, config, origin, _ = read_checkpoint(source)
    assert config == make_config("long") and origin.steps >= config.steps
    run = wmloco.train(resume=source, steps=origin.steps + 1, out=tmp_path / "run", quiet=True)
    assert read_checkpoint(run).origin.steps > origin.steps


def test_the_bundled_onnx_file_is_the_same_policy():
    assert OnnxPolicy().origin == read_checkpoint().about
    assert largest_difference(None, BUNDLED / "policy.onnx") < 1e-4


@pytest.mark.parametrize("terrain", ["stairs", "gap", "stones"])
def test_it_crosses_the_real_courses(terrain):
    assert wmloco.evaluate(terrains=terrain, tiers="real", episodes=10, seed=1).cells[0].successes >= 8


@pytest.mark.parametrize(("terrain", "tier"), [("gap", "hard"), ("beam", "hard"), ("combined", "medium")])
def test_it_mostly_crosses_the_hardest_courses(terrain, tier):
    assert wmloco.evaluate(terrains=terrain, tiers=tier, episodes=10, seed=1).cells[0].successes >= 7


def test_it_crosses_under_stress_and_may_be_armed():
    assert wmloco.evaluate(terrains="stones", tiers="real", episodes=10, seed=1, stress=True).cells[0].successes >= 7
    assert OnnxPolicy().card.randomness == 1


def test_with_pause_every_robot_is_told_to_stop_once_and_goes_on(monkeypatch):
    standing, act = [], TorchActor.act
    monkeypatch.setattr(TorchActor, "act", lambda a, s: standing.append(s.command[:, 0] == 0) or act(a, s))
    assert wmloco.evaluate(terrains="flat", tiers="easy", episodes=4, pause=True).cells[0].successes == 4
    seconds = 0.02 * sum(standing)
    assert ((seconds > 0.95) & (seconds < 2.55)).all()


def test_it_uses_its_eyes():
    assert wmloco.evaluate(terrains="stones", tiers="hard", episodes=10, wrong_depth=True).cells[0].successes <= 5


def test_the_controller_drives_the_simulated_robot_up_a_step(tmp_path):
    segments = '{kind = "flat", length = 1.5}, {kind = "stairs", steps = 1, riser = 0.08, tread = 1}'
    (tmp_path / "step.toml").write_text(f"segment = [{segments}]")
    command, domain = [sys.executable, "-m", "wmloco"], f"--domain={DOMAIN}"
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "sim-robot", "--course=step.toml", domain], **options) as robot:
        try:
            robot.stdout.readline()
            deploy = [ROBOT_PYTHON, "-m", "wmloco", "deploy", "--interface=lo", domain, "--arm"]
            subprocess.run(deploy, input="hoisted\n", timeout=90, check=True, **options)
            assert "crossed" in robot.communicate(timeout=30)[0]
        finally:
            robot.kill()


def test_the_manuals_examples_run(tmp_path):
    (tmp_path / "lab.toml").write_text(*examples("evaluation.md", "toml"))
    assert wmloco.evaluate(course=tmp_path / "lab.toml", episodes=5).cells[0].successes >= 3
    (tmp_path / "config.toml").write_text(examples("training.md", "toml")[0])
    assert make_config(changes=tmp_path / "config.toml").robots == 256
    saved = dataclasses.asdict(default := make_config())
    del saved["steps"]
    (tmp_path / "more.toml").write_text(tomli_w.dumps(saved) + examples("training.md", "toml")[1])
    assert extend_config(default, default.steps - 1, tmp_path / "more.toml").steps == 100_000_000
    subprocess.run([sys.executable, "-c", *examples("training.md", "python")], cwd=tmp_path, check=True)
    assert read_checkpoint(tmp_path / "runs/plank").config.task.rewards["bounce"] == -1
