"""Gait metrics, diagnostics, the study and the report."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch

import wmloco
from helpers import STANDING, TINY, placed, refusal, tensor, tiny_config
from wmloco.evaluation import assessment, diagnostics
from wmloco.evaluation.gait import GaitMeter, gait_of
from wmloco.learn.checkpoint import read_checkpoint
from wmloco.learn.events import EventLog, read_events
from wmloco.research import pace, study
from wmloco.research.results import summarise
from wmloco.robot import g1
from wmloco.robot.motors import Drive
from wmloco.terrain.segments import Flat, Stairs, build_course


def test_gait_metrics_of_a_scripted_walk():
    """1 m/s and four steps a second, with twice the torque and the stride off the stairs."""

    def world_at(step):
        robot, x = placed([STANDING]).read(), 0.02 * step
        robot.position_w[0, 0], robot.velocity_w[0, 2] = x, 0.05 * (-1) ** step
        robot.joint_torque[0, 3], robot.joint_velocity[0, 3] = 69.5 if 2 < x < 7 else 139, -2
        robot.part_position_w[0, :2, 0] = x
        contact = torch.tensor([[step % 25 < 13, step % 25 >= 13]])
        return SimpleNamespace(robot=robot, running=torch.tensor([True]), episodes=SimpleNamespace(contact=contact))

    meter = GaitMeter(world_at(90), [build_course([Flat(2.01), Stairs(10, 0.1, 0.2)])], Drive())
    for step in range(91, 215):
        meter.watch(world_at(step), tensor([g1.DEFAULT_POSE + 0.1 * (step % 2) * Drive().action_scale]))
    assert gait_of(meter.totals) == pytest.approx((0.5, 4, 139 / (9.81 * g1.MASS), 5, 29 * 0.01, 0.5), rel=1e-3)
    assert gait_of(meter.totals[:0]) is None


def test_preparing_depth_can_be_undone():
    observer = read_checkpoint().policy.observer
    depth, mirrored = 0.3 + 2 * torch.rand(2, *observer.descent.shape), torch.tensor([False, True])
    torch.testing.assert_close(observer.depth(observer.image(depth, mirrored), mirrored), depth)


def test_the_bundled_world_model_beats_repeating_the_first_frame_and_needs_the_right_actions():
    found = wmloco.diagnose(episodes=3)
    ahead = {name: values[9] for name, values in found["open_loop"].items()}
    assert found["posterior"]["depth"] < ahead["depth"] < min(ahead["first_frame"], ahead["other_actions"])
    assert ahead["reward_correlation"] > 0.3 and len(found["open_loop"]["depth"]) == 15


def test_a_recording_lines_up_with_what_the_model_did(tiny_run):
    checkpoint = read_checkpoint(tiny_run)
    seen, model = diagnostics.record(checkpoint, 1, 0), checkpoint.policy.world_model
    again = model.remember(seen.memory[2], seen.latent[2], seen.actions[3], torch.zeros(3) > 0, seen.flipped[3])
    torch.testing.assert_close(again, seen.memory[3])
    assert (seen.reward[0] == 0).all() and (seen.reward[1] > 0).all()


def test_diagnostics_need_a_decoder(tiny_onnx):
    assert "has no decoder" in refusal("diagnose", tiny_onnx)


def test_events_that_a_resumed_run_replaced_are_left_out_and_a_cut_file_is_read(tmp_path):
    for start, steps in ((0, (1, 2, 3)), (1, (2, 3))):
        log = EventLog(tmp_path, start)
        for step in steps:
            log.add(step, {"start": start})
    last = max(tmp_path.iterdir())
    last.write_bytes(last.read_bytes()[:-9])
    assert read_events(tmp_path) == [{"steps": 1, "start": 0}, {"steps": 2, "start": 1}]


@pytest.fixture
def one_tier(monkeypatch):
    monkeypatch.setattr(assessment, "TIERS", ("medium",))


def test_a_report_stands_alone_keeps_names_as_text_and_marks_an_unfinished_run(tiny_run, tmp_path, one_tier):
    run = shutil.copytree(tiny_run, tmp_path / "<script>$a{{7*7}}")
    empty = wmloco.train("paper", method="ppo", config=TINY, minutes=1e-9, out=tmp_path / "_empty", quiet=True)
    page = wmloco.report([run, empty], out=tmp_path / "report.html", episodes=2).read_text()
    assert "<script" not in page and "&lt;script&gt;$a{{7*7}}" in page and "http:" not in page
    assert page.count("unfinished") == 1 and page.count("data:image/png") == 4 and "95.7" in page
    stored = (run / "assessment.json").stat().st_mtime_ns
    wmloco.report(run, out=tmp_path / "again.html")
    assert (run / "assessment.json").stat().st_mtime_ns == stored
    assert assessment.assess(wmloco.train(resume=run, steps=240, quiet=True), 1)["policy"]["steps"] == 240
    assert f"{tmp_path}: this folder has no checkpoint.pt" in refusal("report", run, tmp_path)
    assert "not a run's folder" in refusal("report", run / "policy.pt")


def test_a_study_stops_resumes_and_is_summarised(tmp_path, monkeypatch):
    def table_of(checkpoint, episodes):
        cell = {"terrain": "stairs", "tier": "medium", "episodes": 4, "failures": {"fall": 1}, "gait": None}
        return [cell | {"rate": 0.25 + 0.5 * checkpoint.config.seed}]

    for module in (assessment, study):
        monkeypatch.setattr(module, "table_of", table_of)
    for name in ("_footfall_maps", "diagnostics_of"):
        monkeypatch.setattr(assessment, name, lambda *_: None)
    options = {"config": TINY, "plan": {"steps": 160, "ablation_steps": 80, "seeds": 2}, "quiet": True}
    monkeypatch.setattr(study, "steps_per_second", lambda configs: [1000.0, 1500.0])
    assert wmloco.study(tmp_path, only=["tuning-no*"], **options)
    assert [path.stem for path in (tmp_path / "results").iterdir()] == ["tuning-none-seed0"]
    with pytest.raises(wmloco.WmlocoError, match="make the result ppo-seed0 first"):
        wmloco.study(tmp_path, only=["ppo-equal-time-seed0"], **options)
    assert not wmloco.study(tmp_path, minutes=0.005, **options) and wmloco.study(tmp_path, **options)
    results = {path.stem: json.loads(path.read_text())["policy"] for path in tmp_path.glob("results/*-seed*")}
    assert len(results) == 2 * 4 + 6 + 4 and results["ppo-equal-time-seed1"]["steps"] == 240
    assert [results[f"{name}-seed0"]["steps"] for name in ("ablation-none", "ablation-no-history", "ppo")] == [
        80,
        80,
        160,
    ]
    assert "| stairs medium | 25 |" in (tables := "\n".join(summarise(tmp_path / "results"))) and "50 (25-75)" in tables
    assert "other settings" in refusal("study", "--out", tmp_path)
    assert "did you mean 'ppo-seed0'" in refusal("study", "--out", tmp_path / "other", "--only", "ppo-sed0")


def test_pace_is_each_configs_median_rate_when_they_take_turns(monkeypatch):
    turns, iterate = [], pace.Trainer.iterate

    def clocked(trainer):
        turns.append(trainer.config.seed)
        assert iterate(trainer)["time/steps_per_second"] > 0
        return {"time/steps_per_second": [1, 2, 30, 40, 50, 600][len(turns) - 1]}

    monkeypatch.setattr(pace, "_ITERATIONS", 3)
    monkeypatch.setattr(pace.Trainer, "iterate", clocked)
    assert pace.steps_per_second([tiny_config(seed=0), tiny_config(seed=1)]) == [30, 40]
    assert turns == [0, 1] * 3


def test_zeroing_the_feature_cuts_the_policy_off_from_the_memory(tiny_run):
    checkpoint = read_checkpoint(tiny_run)
    study.zero_feature(checkpoint)
    assert (checkpoint.policy.feature(torch.randn(3, 128)) == 0).all()


def test_a_rare_stumble_over_a_short_obstacle_is_not_a_gait():
    flight = torch.tensor([[100, 2.0, 6, 4, 2.4, 300, 400, 100, 40]])
    assert gait_of(flight).stride == pytest.approx(0.6)
    gaps = torch.tensor([[3000, 45.0, 77, 1, 0.14, 9000, 28000, 5700, 1100]])
    assert gait_of(gaps) is None
