import copy

import pytest
import torch

from helpers import random_sensors, tensor, tiny_config
from wmloco.learn.losses import advantages, clipped_surrogate, remembered, world_model_loss
from wmloco.learn.rollout import Collector
from wmloco.learn.soap import Soap
from wmloco.learn.trainer import Trainer
from wmloco.nets.config import PolicyConfig, WorldModelConfig
from wmloco.nets.policy import Policy
from wmloco.robot.camera import View
from wmloco.task.environment import Transition
from wmloco.task.privileged import Privileged

VARIANTS = [("cpu", "wm-loco"), ("cpu", "ppo"), ("paper", "wm-loco"), ("paper", "ppo")]


def test_advantages_with_a_death_and_a_time_out():
    reward, value = torch.ones(3, 2), tensor([[2, 2], [4, 4], [8, 8], [6, 6]])
    ended = torch.tensor([[False] * 2, [True] * 2, [False] * 2])
    found = advantages(reward, value, ended & torch.tensor([True, False]), ended, discount=0.5, trace_decay=0.5)
    # The errors are 1 + 2 - 2 = 1; then 1 - 4 after a death, or 1 + 4 - 4 after a time-out; then 1 + 3 - 8.
    torch.testing.assert_close(found, tensor([[1 - 0.75, 1 + 0.25], [-3, 1], [-4, -4]]))


def test_a_time_out_is_bootstrapped_from_its_own_last_state():
    trainer = Trainer(tiny_config(task={"time_limit": 0.1}))
    rollout = trainer.collector.collect(trainer.policy, 10)
    assert (rollout.transition.ending[4] == 2).all() and not rollout.transition.valid[5:].any()
    assert (rollout.frame[5, :, -13:] != 0).all()  # a new episode's previous action would be zero


def test_the_surrogate_is_clipped_only_where_that_is_pessimistic():
    found = clipped_surrogate(tensor([1.5, 1.5, 0.5, 0.5]), tensor([1, -1, 1, -1]), 0.2)
    assert found.tolist() == pytest.approx([-1.2, 1.5, -0.5, 0.8])


@pytest.mark.parametrize(("preset", "method"), VARIANTS)
def test_every_ratio_is_one_before_the_first_gradient_step(preset, method):
    trainer = Trainer(tiny_config(preset, policy={"method": method}, task={"time_limit": 0.46}))
    for _ in range(2):
        assert all(torch.tensor(list(trainer.iterate().values())).isfinite())
    rollout = trainer.collector.collect(trainer.policy, 25)
    assert rollout.glimpse.first.any()
    ratio = trainer.learner.evaluate(trainer.learner.prepare(rollout))[1]
    torch.testing.assert_close(ratio, torch.ones_like(ratio), atol=1e-4, rtol=0)


def test_high_pay_on_one_terrain_leaves_the_advantages_on_another_alone():
    trainer = Trainer(tiny_config())
    rollout, groups = trainer.collector.collect(trainer.policy, 10), torch.eye(2).repeat_interleave(4, dim=0)
    richer = rollout.transition._replace(reward=rollout.transition.reward * tensor([1] * 4 + [100] * 4))
    before, after = (
        trainer.learner.prepare(each, groups).advantage.view(2, 2, 4, 5).transpose(0, 1).flatten(1)
        for each in (rollout, rollout._replace(transition=richer))
    )
    torch.testing.assert_close(before[0], after[0])
    assert after.mean(dim=1).abs().max() < 1e-4 and after.square().mean(dim=1).tolist() == pytest.approx([1, 1], 1e-3)


def test_the_critic_weighs_its_errors_by_each_terrains_spread():
    trainer = Trainer(tiny_config())
    rollout, groups = trainer.collector.collect(trainer.policy, 10), torch.eye(2).repeat_interleave(4, dim=0)
    richer = rollout.transition._replace(reward=rollout.transition.reward * tensor([1e3] * 4 + [1e5] * 4))
    batch = trainer.learner.prepare(rollout._replace(transition=richer), groups)
    weight, target = (values.view(2, 2, 4, 5).transpose(0, 1).flatten(1) for values in (batch.weight, batch.target))
    poor, rich = (weight.mean(dim=1) * target.var(dim=1)).tolist()
    assert poor == pytest.approx(rich, rel=0.05) and weight.mean().item() == pytest.approx(1)


def test_scrambling_every_privileged_value_changes_no_action():
    rollouts = []
    for scrambled in (False, True):
        trainer = Trainer(tiny_config())
        world = trainer.collector.environment
        if scrambled:
            world.privileged = lambda true=world.privileged: Privileged(*map(torch.randn_like, true()))
        rollouts.append(trainer.collector.collect(trainer.policy, 20))
    assert (rollouts[0].privileged != rollouts[1].privileged).all() and torch.equal(*(r.action for r in rollouts))


def test_gradients_reach_what_they_should():
    trainer = Trainer(tiny_config())
    policy, learner = trainer.policy, trainer.learner
    rollout = trainer.collector.collect(policy, 10)

    def reached(loss):
        policy.zero_grad()
        loss.backward()
        return {name.split(".")[0] for name, weights in policy.named_parameters() if weights.grad is not None}

    encoders, batch = {"depth_encoder", "proprioception_encoder"}, learner.prepare(rollout)
    assert reached(sum(world_model_loss(policy, rollout, torch.arange(8), trainer.collector.generator))) == encoders | {
        "world_model"
    }
    assert reached(learner.evaluate(batch)[1].sum()) == encoders | {"history_encoder", "feature", "backbone", "log_std"}
    assert reached(learner.evaluate(batch)[2].sum()) == set()  # the privileged critic teaches the actor nothing


class Toy:
    """The depth of each frame is set by the last action before it, and by nothing else."""

    device = torch.device("cpu")

    def catch_up(self):
        pass

    def __init__(self, view):
        self.view, self.generator, self.steps, self.action = view, torch.Generator().manual_seed(0), 0, torch.zeros(64)

    def sense(self):
        sensors = random_sensors(torch.Generator().manual_seed(0), 64, self.view, first=self.steps == 0)
        depth = 1.2 + 0.1 * self.action[:, None, None].expand(-1, *self.view.shape)
        return sensors._replace(depth=None if self.steps % 5 else depth)

    def privileged(self):
        return Privileged(torch.zeros(64, 1), torch.zeros(64, 1), torch.zeros(64, 2, 1))

    def step(self, control):
        self.steps, self.action = self.steps + 1, control.action[:, 0]
        return Transition(self.action, torch.zeros(64, dtype=torch.long), torch.ones(64) > 0, torch.zeros(0, 64))


def test_the_prior_learns_that_the_action_decides_the_next_image():
    torch.manual_seed(0)
    view, sizes = View((30, 34), (30, 34)), WorldModelConfig(memory=32, latent=4, hidden=32)
    policy = Policy(PolicyConfig(view=view, mirror=False, world_model=sizes))
    collector = Collector(Toy(view), policy.initial_carry(64), torch.Generator().manual_seed(0))
    optimiser, model = torch.optim.Adam(policy.parameters(), 5e-3), policy.world_model
    for _ in range(40):
        rollout = collector.collect(policy, 15)
        for _ in range(5):
            optimiser.zero_grad()
            sum(world_model_loss(policy, rollout, torch.arange(64), collector.generator)).backward()
            optimiser.step()
    rollout = collector.collect(policy, 15)
    memory = rollout.memory.clone()
    predicted = model.decode(memory, model.prior(memory).mean)
    assert (predicted.image - rollout.glimpse.image).square().mean() < 0.2 * rollout.glimpse.image.var()
    assert (predicted.reward - rollout.tick_reward).square().mean() < 0.5 * rollout.tick_reward.var()


def test_a_nan_and_a_missed_ray_cost_one_episode_and_no_weights(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    trainer = Trainer(tiny_config())
    world = trainer.collector.environment
    world.physics.batch.qvel[3, 8] = float("nan")
    world.eyes.image[4, 5, 5], world.eyes.image[4, 6, 6] = float("nan"), float("inf")
    figures = trainer.iterate()
    assert trainer.diverged == 1 and figures["learn/skipped_steps"] == 0 and world.running[3]
    assert all(weights.isfinite().all() for weights in trainer.policy.parameters())
    assert not list(tmp_path.iterdir()) and capfd.readouterr().out == ""


def test_soap_solves_a_correlated_problem_faster_than_adam():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(256, 1, generator=generator) + 0.05 * torch.randn(256, 16, generator=generator)
    wanted, errors = inputs @ torch.randn(16, 4, generator=generator), []
    for kind in (Soap, torch.optim.Adam):
        weights = torch.zeros(16, 4, requires_grad=True)
        optimiser = kind([{"params": [weights], "lr": 0.02}])
        for _ in range(1000):
            optimiser.zero_grad()
            (error := (inputs @ weights - wanted).square().mean()).backward()
            optimiser.step()
        errors.append(error.item())
    assert errors[0] < 0.2 * errors[1]


def test_an_optimiser_that_has_lost_its_state_starts_gently():
    trainer = Trainer(tiny_config())
    trainer.iterate()
    state = trainer.state_dict()
    slim = copy.deepcopy(state)
    slim["learner"]["descent"]["state"] = {}
    whole, cold = (Trainer(tiny_config(), state=each).iterate()["learn/kl"] for each in (state, slim))
    assert cold < whole / 100


def test_the_depth_decoder_learns_metres_and_teaches_the_state_nothing():
    trainer = Trainer(tiny_config(policy={"world_model": {"depth_decoder": [32]}}))
    policy, rollout = trainer.policy, trainer.collector.collect(trainer.policy, 5)
    optimiser = torch.optim.Adam(policy.parameters(), 1e-2)
    for _ in range(60):
        optimiser.zero_grad()
        world_model_loss(policy, rollout, torch.arange(8), trainer.collector.generator).metres.backward()
        optimiser.step()
    assert all(("depth_decoder" in name) == (p.grad is not None) for name, p in policy.named_parameters())
    memory, latent, _ = remembered(policy, rollout, torch.arange(8), None)
    for mirrored in torch.tensor([[False] * 8, [True] * 8]):
        seen = policy.observer.depth(rollout.glimpse.image[0], mirrored)
        assert (policy.decode_depth(memory[0], latent[0], mirrored) - seen).square().mean() < 0.1**2


def test_the_saved_policy_is_a_running_mean_of_the_weights():
    trainer = Trainer(tiny_config(learn={"averaged_updates": 4}))
    trainer.learner.updates, before = 1000, trainer.policy.log_std.detach().clone()
    trainer.iterate()
    assert (trainer.policy.log_std != before).all()
    torch.testing.assert_close(trainer.learner.average.log_std, 0.75 * before + 0.25 * trainer.policy.log_std)


def test_without_its_own_loss_the_memory_is_trained_by_ppo_and_the_decoder_not_at_all():
    trainer = Trainer(tiny_config(learn={"world_model_weight": 0}))
    model, learner = trainer.policy.world_model, trainer.learner
    rollout = trainer.collector.collect(trainer.policy, 10)
    ratio = learner.evaluate(next(learner._minibatches(rollout, learner.prepare(rollout), torch.randperm)))[1]
    torch.testing.assert_close(ratio, torch.ones_like(ratio), atol=1e-4, rtol=0)
    gru, decoder = model.gru.weight_hh.clone(), model.decoder[0].weight.clone()
    trainer.iterate()
    assert not torch.equal(gru, model.gru.weight_hh) and torch.equal(decoder, model.decoder[0].weight)


@pytest.mark.parametrize("key", ["finish_hold", "failure_penalty"])
def test_a_stage_adds_to_the_tasks_own_value(key):
    config = tiny_config(task={key: 0.5}, stages=[{"until": 80}, {"until": 160, key: 1.5}])
    trainer, values = Trainer(config), []
    while trainer.steps < 160:
        trainer.iterate()
        values.append(getattr(trainer.collector.environment.config, key))
    assert values == [0.5, 2.0]
