import json

import pytest
from PIL import Image
from scipy.stats import binomtest

import wmloco
from helpers import refusal
from wmloco.cli import main
from wmloco.evaluation.scores import Cell
from wmloco.evaluation.trials import PROTOCOL


@pytest.mark.parametrize(("successes", "episodes"), [(0, 10), (7, 10), (181, 200), (200, 200)])
def test_intervals_are_wilsons(successes, episodes):
    expected = binomtest(successes, episodes).proportion_ci(method="wilson")
    assert Cell("gap", "easy", episodes, successes, {}).interval == pytest.approx(tuple(expected), abs=1e-6)


def test_the_protocol():
    assert (PROTOCOL.robot, PROTOCOL.time_limit, PROTOCOL.finish_hold) == ("reference", 45, 1)
    assert PROTOCOL.commands.speed == (0.8, 0.8) and PROTOCOL.commands.aim_past_goal == (2, 2)


def test_an_untrained_policy_fails_and_every_failure_has_a_cause(tiny_run, tmp_path, capsys):
    path = tmp_path / "results.json"
    main(["eval", str(tiny_run), "--terrain", "gap", "stones", "--tier", "hard", "--episodes=3", f"--json={path}"])
    results = json.loads(path.read_text())
    assert [(c["terrain"], c["tier"], c["episodes"], c["successes"]) for c in results["cells"]] == [
        ("gap", "hard", 3, 0),
        ("stones", "hard", 3, 0),
    ]
    assert all(sum(cell["failures"].values()) == 3 for cell in results["cells"]) and results["policy"]["steps"] == 160
    assert "96.4" in capsys.readouterr().out


def test_the_demo_of_an_untrained_policy_says_that_it_failed(tiny_run, tmp_path):
    outcomes = wmloco.demo(tiny_run, out=tmp_path / "demo.gif")
    assert all(outcome.startswith("failed") for outcome in outcomes.values()) and len(outcomes) == 3
    assert Image.open(tmp_path / "demo.gif").n_frames > 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--terrain stone", "did you mean 'stones'"),
        ("--terrain uneven-stones --tier real", "no evaluation courses at the real tier"),
        ("--tier hrad", "unknown tier"),
        ("--episodes 0", "episodes must be between"),
        ("--seed -1", "seed must be between"),
        ("--course a.toml --tier easy", "without a terrain or tier"),
        ("--course missing.toml", "missing.toml: No such file"),
        ("--json .", "it is a folder"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    assert message in refusal("eval", *arguments.split())
