import errno
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomli_w
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import wmloco
from helpers import FOREVER, TINY, refusal
from wmloco.cli import main
from wmloco.learn.checkpoint import read_checkpoint
from wmloco.learn.run import claim
from wmloco.presets import make_config


def leaves(tree, path=""):
    if isinstance(tree, dict | list | tuple):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(value, f"{path}/{key}")
    elif path != "/seconds":
        yield path, tree.tolist() if isinstance(tree, torch.Tensor) else tree


@pytest.fixture
def config_file(tmp_path):
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(TINY))
    return tmp_path / "tiny.toml"


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("cpu", {"stages": [{"until": 720, "randomness": [0, 1]}, FOREVER | {"reference": True}]}),
        ("cpu", {"stages": [{"until": 160, "rewards": {"leap": 0}}, {"until": 320, "shares": {"gap": 3}, "crowd": 2}]}),
        ("cpu", {"stages": [{"until": 160}, FOREVER | {"more_rows": 4, "depth_decoder": [8]}]}),
        ("cpu", {"stages": [{"until": 480}, FOREVER | {"more_rows": 4}]}),
        ("paper", {"learn": {"horizon": 10, "epochs": 1, "minibatches": 1}, "prior": {"minibatches": 1}}),
    ],
)
def test_resuming_goes_on_bit_for_bit(tmp_path, preset, changes):
    config = TINY | {"task": {"time_limit": 0.46}} | changes
    whole = wmloco.train(preset, config=config, steps=960, out=tmp_path / "whole", quiet=True)
    halves = wmloco.train(preset, config=config, steps=480, out=tmp_path / "halves", quiet=True)
    wmloco.train(resume=halves, steps=960, quiet=True)
    a, b = (dict(leaves(read_checkpoint(run).training)) for run in (whole, halves))
    assert a["/steps"] == 960 and [key for key in a if a[key] != b[key]] == []


def test_ramps_move_through_a_stage_and_stay_at_the_end_of_the_last():
    ramp = {"until": 300, "target_kl": [0.04, 0.01], "randomness": [0, 1], "rewards": {"alive": 0.5}}
    config = make_config(changes={"stages": [{"until": 100, "target_kl": [0.08, 0.08]}, ramp]})
    assert config.steps == 300 and [config.task_at(steps).rewards["alive"] for steps in (99, 100)] == [0.5, 0.25]
    assert config.at(200)[1:] == pytest.approx((0.02, 0.004, 0.5, 0.25))
    assert config.at(10**6)[1:] == pytest.approx((0.01, 0.004, 1, 0.125))


def test_a_resumed_run_may_change_the_stages_to_come_and_nothing_else(tmp_path):
    first, second = {"until": 160}, {"until": 320, "shares": {"gap": 0}}
    whole = wmloco.train(config=TINY | {"stages": [first, second]}, out=tmp_path / "whole", quiet=True)
    run = wmloco.train(config=TINY | {"stages": [first]}, out=tmp_path / "run", quiet=True)
    for changes, message in (({"stages": [second]}, "cannot change"), ({"robots": 9}, "only its stages")):
        with pytest.raises(wmloco.WmlocoError, match=message):
            wmloco.train(resume=run, config=changes)
    wmloco.train(resume=run, config={"stages": [first, second]}, quiet=True)
    assert dict(leaves(read_checkpoint(run).training)) == dict(leaves(read_checkpoint(whole).training))


def test_a_run_holds_its_config_origin_and_logs(tiny_run):
    checkpoint = read_checkpoint(tiny_run / "policy.pt")
    assert make_config(changes=tiny_run / "config.toml") == checkpoint.config
    origin = tomllib.loads((tiny_run / "origin.toml").read_text())
    assert (origin["seed"], origin["steps"], origin["commit"]) == (0, 160, checkpoint.origin.commit)
    events = EventAccumulator(str(tiny_run)).Reload()
    assert [event.step for event in events.Scalars("success/stones")] == [80, 160]


def test_the_summary_shows_robots_steps_and_time_left(tmp_path, config_file, capsys):
    main(["train", "--config", str(config_file), "--steps", "160", "--method", "ppo", "--out", str(tmp_path / "run")])
    shown = capsys.readouterr().out
    assert all(words in shown for words in ("ppo", "8 robots", "160 steps in all", " left", "stones 0% at level"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exits(tmp_path, config_file, number):
    command = [sys.executable, "-m", "wmloco", "train", "--config", config_file, "--out", tmp_path / "run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if " left" in line)
        process.send_signal(number)
        out, err = process.communicate(timeout=120)
    assert (process.returncode, err) == (0, "") and "--resume" in out
    assert read_checkpoint(tmp_path / "run").origin.steps >= 80


def test_minutes_stop_a_run(tmp_path):
    run = wmloco.train(config=TINY, minutes=0.005, out=tmp_path / "run", quiet=True)
    assert read_checkpoint(run).origin.steps < make_config().steps


def test_a_run_is_never_overwritten(tiny_run, config_file):
    before = (tiny_run / "checkpoint.pt").read_bytes()
    assert "already exists" in refusal("train", "--config", config_file, "--out", tiny_run)
    assert "keeps its" in refusal("train", "--resume", tiny_run, "--seed", 3)
    assert "only a policy" in refusal("train", "--resume", tiny_run / "policy.pt", "--out", tiny_run.parent / "new")
    with claim(tiny_run, new=False):
        assert "another process" in refusal("train", "--resume", tiny_run)
    assert (tiny_run / "checkpoint.pt").read_bytes() == before


def test_a_full_disk_is_named_and_the_last_checkpoint_stays_whole(tiny_run, tmp_path, monkeypatch):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    before = {path.name: path.read_bytes() for path in run.iterdir()}

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert "checkpoint.pt: No space left" in refusal("train", "--resume", run, "--steps", 240)
    assert {path.name: path.read_bytes() for path in run.iterdir()}.items() <= before.items()
    assert read_checkpoint(run).origin.steps == 160


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("robot = 8", "unknown key 'robot' (did you mean 'robots'?)"),
        ("[learn]\nepoch = 1", "[learn] unknown key 'epoch'"),
        ("[task.rewards]\nalvie = 1", "unknown reward term 'alvie'"),
        ("[task.curriculum.shares]\nstair = 1", "unknown terrain 'stair'"),
        ("robots = 0", "robots must be between"),
        ("[learn]\ndiscount = nan", "discount must be between"),
        ("[learn]\nhorizon = 24", "multiple of 5"),
        ("learn = 3", "learn must be a table"),
        ("[[stages]]\nuntil = 9\n[[stages]]\nuntil = 9", "each one's until must be greater"),
        ("[[stages]]\nuntil = 9\nrewards = {laep = 0}", "did you mean 'leap'"),
        ("[[stages]]\ntarget_kl = [1, 1]", "[stages] until is missing"),
        ("[task.curriculum.shares]\ncombined = 1", "for evaluation only"),
        ("[[stages]]\nuntil = 9\nmore_rows = 13", "more_rows must be"),
        ("version = 2", "config version 2"),
    ],
)
def test_a_bad_config_is_refused_before_anything_is_written(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    assert message in refusal("train", "--config", tmp_path / "bad.toml", "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_cut_foreign_or_newer_checkpoint_is_refused_and_runs_no_code(tiny_run, tmp_path):
    good, path = (tiny_run / "policy.pt").read_bytes(), tmp_path / "policy.pt"
    flipped = good[:100_000] + bytes([good[100_000] ^ 1]) + good[100_001:]
    trap = Trap(tmp_path / "sprung")
    for data, message in (
        (good[:-500], "cut short"),
        (flipped, "damaged"),
        (b"", "empty"),
        (pickle.dumps(trap), "not a"),
    ):
        path.write_bytes(data)
        assert message in refusal("eval", path)
    contents = torch.load(tiny_run / "policy.pt")
    for saved, message in (
        (trap, "not a wmloco"),
        ({"weight": torch.ones(1)}, "not a wmloco"),
        (contents | {"version": 99}, "version 99"),
        (contents | {"policy": {}}, "do not fit"),
    ):
        torch.save(saved, path)
        assert message in refusal("eval", path)
    assert "no checkpoint.pt" in refusal("eval", tmp_path) and not trap.path.exists()
