import dataclasses

import pytest
import torch

from helpers import random_sensors, tensor
from wmloco.learn.stages import Stage
from wmloco.nets.clock import advance_phase, ease_command
from wmloco.nets.config import PolicyConfig, WorldModelConfig
from wmloco.nets.experts import MixtureOfExperts
from wmloco.nets.growth import reshaped
from wmloco.nets.policy import Policy
from wmloco.nets.world_model import Gaussian, WorldModel
from wmloco.presets import PRESETS
from wmloco.robot import g1


def make_policy(preset="cpu", **changes):
    torch.manual_seed(0)
    return Policy(dataclasses.replace(PRESETS[preset].policy, **changes)).requires_grad_(False)


def targets(policy, stream):
    carry, found = policy.initial_carry(len(stream[0].first)), []
    for sensors in stream:
        control, carry, _ = policy.step(carry, sensors)
        found.append(control.joint_target)
    return torch.stack(found)


def episode(policy, seed, steps):
    generator = torch.Generator().manual_seed(seed)
    return [random_sensors(generator, 2, policy.config.view, first=step == 0) for step in range(steps)]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("steps_before", [20, 23])  # on a tick, and between two
def test_a_robot_that_is_reset_acts_as_a_new_one(preset, steps_before):
    policy = make_policy(preset)
    new = episode(policy, 1, 12)
    assert torch.equal(targets(policy, episode(policy, 2, steps_before) + new)[steps_before:], targets(policy, new))


@pytest.mark.parametrize(("method", "remembers"), [("wm-loco", True), ("ppo", False)])
def test_only_the_world_model_remembers_an_old_image(method, remembers):
    policy = make_policy(method=method)
    stream, carries = episode(policy, 1, 6), []
    for shift in (0, 0.3):
        carry = policy.step(policy.initial_carry(2), stream[0]._replace(depth=stream[0].depth + shift))[1]
        carry = dataclasses.replace(carry, age=torch.zeros(2), actions=torch.zeros_like(carry.actions))
        carries.append(policy.step(dataclasses.replace(carry, phase=torch.zeros(2)), stream[5])[1])
    assert torch.equal(carries[0].context, carries[1].context) != remembers


def test_depth_is_read_only_on_ticks():
    policy = make_policy()
    stream = episode(policy, 1, 12)
    sparse = [sensors if step % 5 == 0 else sensors._replace(depth=None) for step, sensors in enumerate(stream)]
    assert torch.equal(targets(policy, stream), targets(policy, sparse))


def test_the_baseline_differs_only_by_the_world_model():
    full, baseline = (dict(make_policy(method=method).named_parameters()) for method in ("wm-loco", "ppo"))
    assert {name.split(".")[0] for name in full.keys() ^ baseline.keys()} == {"world_model", "feature"}
    assert [name for name in baseline if baseline[name].shape != full[name].shape] == ["backbone.slow.weight"]


def test_half_a_cycle_on_a_reflected_robot_gets_the_reflected_action():
    policy = make_policy()
    policy.observer.cue = lambda *arguments, cue=policy.observer.cue: cue(*arguments) * tensor([1, 1, 1, 1, 1, 0])
    sensors = episode(policy, 1, 2)[1]
    joints = lambda values: values[:, g1.MIRROR_JOINT] * tensor(g1.MIRROR_SIGN)  # noqa: E731
    reflected = sensors._replace(
        command=sensors.command * tensor([1, -1]),
        orientation=sensors.orientation * tensor([1, -1, 1, -1]),
        angular_velocity_b=sensors.angular_velocity_b * tensor([-1, 1, -1]),
        joint_position=joints(sensors.joint_position),
        joint_velocity=joints(sensors.joint_velocity),
        depth=sensors.depth.flip(2),
    )
    early, late = (dataclasses.replace(policy.initial_carry(2), phase=torch.full((2,), at)) for at in (0.2, 0.7))
    expected = joints(policy.step(early, sensors)[0].joint_target)
    torch.testing.assert_close(policy.step(late, reflected)[0].joint_target, expected, atol=1e-5, rtol=0)


def test_targets_stay_within_the_clamp_and_invalid_depth_is_harmless():
    policy = make_policy()
    policy.backbone.heads.weight *= 1e4
    stream = [
        sensors._replace(depth=sensors.depth * tensor([float("nan"), 0])[:, None, None])
        for sensors in episode(policy, 1, 10)
    ]
    found, (low, high) = targets(policy, stream), tensor(PolicyConfig().drive.target_range)
    assert ((found >= low) & (found <= high)).all() and (found == high).any()


def test_the_clock_stops_with_both_feet_down():
    phase = tensor([0.3, 0.9, 0.3])
    for _ in range(20):
        phase = advance_phase(phase, torch.zeros(3), tensor([[0, 0], [0, 0], [0.5, 0]]))
    assert phase.tolist() == pytest.approx([0.5, 0, 0.8], abs=1e-5)


def test_the_clock_bends_further_at_a_run():
    turned = advance_phase(torch.zeros(2), tensor([9, 9]), tensor([[1, 0], [3.5, 0]]))
    assert (turned / 0.02).tolist() == pytest.approx([1.96, 3.07], abs=0.01)


def test_a_policy_that_has_grown_acts_and_decodes_as_before():
    small = make_policy()
    stage = Stage(1, more_rows=12, depth_decoder=(8,))
    large = reshaped(small, stage.grow(small.config), seed=0).requires_grad_(False)
    stream = episode(large, 0, 12)
    cropped = [s._replace(depth=None if s.depth is None else s.depth[:, 12:]) for s in stream]
    torch.testing.assert_close(targets(large, stream), targets(small, cropped))
    state = torch.randn(3, 128), torch.randn(3, 32)
    old, new = small.world_model.decode(*state), large.world_model.decode(*state)
    torch.testing.assert_close(new._replace(image=new.image[:, 12 * 24 :]), old)
    torch.testing.assert_close(reshaped(large, small.config, seed=0).state_dict(), small.state_dict())


def test_a_command_rises_at_once_and_falls_gently():
    eased = ease_command(tensor([[0, 0.5], [0, 0], [1, 0], [1, 0]]), last_speed=tensor([0.8, 0.01, 0, 3]))
    torch.testing.assert_close(eased, tensor([[0.77, 0.5], [0, 0], [1, 0], [2.91, 0]]))


def test_a_lone_invalid_pixel_reads_as_its_neighbours_do():
    observer, no = make_policy().observer, torch.zeros(1, dtype=torch.bool)
    depth = torch.ones(1, *observer.descent.shape)
    spoilt = depth.clone()
    spoilt[0, 3, 0] = spoilt[0, 5, 5] = 0
    assert torch.equal(observer.image(spoilt, no), observer.image(depth, no))


def test_the_output_is_the_gated_sum_of_the_experts():
    torch.manual_seed(0)
    mixture, x = MixtureOfExperts(5, 1, 0, 3, (4,), 2), torch.randn(7, 5)
    gate, *hidden = mixture.fast(x).split([3, 4, 4, 4], dim=1)
    experts = [
        3 * torch.nn.functional.silu(h) @ w.T for h, w in zip(hidden, mixture.heads.weight.chunk(3, 1), strict=True)
    ]
    expected = sum(weight[:, None] * expert for weight, expert in zip(gate.softmax(1).T, experts, strict=True))
    torch.testing.assert_close(mixture(x, torch.zeros(1))[0], expected)


def test_kl_equals_torchs():
    a, b = (Gaussian(torch.randn(4, 3), torch.rand(4, 3) + 0.1) for _ in range(2))
    expected = torch.distributions.kl_divergence(*(torch.distributions.Normal(*side) for side in (a, b)))
    torch.testing.assert_close(a.kl(b), expected.sum(dim=1))


def test_memory_after_a_reset_ignores_even_a_nan():
    model, yes = WorldModel(WorldModelConfig(memory=4, latent=2), 3, 1, 1, 1), torch.ones(1, dtype=torch.bool)
    after = [
        model.remember(*(torch.full((1, size), value) for size in (4, 2, 3)), yes, yes) for value in (1.0, torch.nan)
    ]
    assert torch.equal(*after)
