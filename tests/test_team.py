"""Several ranks: forked, and under torchrun on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys

import pytest
import tomli_w
import torch

import wmloco
from helpers import FOREVER, TINY, tiny_config
from test_runs import leaves
from wmloco.learn import placement
from wmloco.learn.checkpoint import read_checkpoint
from wmloco.learn.descent import Descent
from wmloco.learn.team import Team, forked_team
from wmloco.learn.trainer import Trainer

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def two_ranks(monkeypatch):
    monkeypatch.setattr("wmloco.machine.cores", lambda: 2)
    monkeypatch.setattr(placement, "_LEAST_ROBOTS", 1)


def on_ranks(size, work):
    with forked_team(size, lambda team: team.gather(work(team))) as team:
        return team.gather(work(team))


def test_ranks_with_different_data_end_with_equal_weights():
    def work(team):
        config = tiny_config(robots=9, task={"rewards": {"motion_prior": 1}}, stages=[FOREVER | {"by_terrain": True}])
        trainer = Trainer(config, team=team)
        figures = [trainer.iterate() for _ in range(3)][-1]
        shared = [trainer.policy.state_dict(), trainer.learner.critic.state_dict(), trainer.learner.rate]
        shared += [trainer.learner.average.state_dict(), trainer.prior.discriminator.state_dict()]
        return dict(
            leaves([*shared, figures["task/reward_per_second"]])
        ), trainer.collector.environment.robot.position_w

    (a, robots_a), (b, robots_b) = on_ranks(2, work)
    assert a == b and (len(robots_a), len(robots_b)) == (5, 4) and (robots_a[:4] != robots_b).all()


@pytest.mark.parametrize("optimiser", ["soap", "adam"])
def test_three_ranks_step_as_one_does_on_all_their_data(optimiser):
    def work(team):
        torch.manual_seed(0)
        net, data = torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.Linear(5, 1)), torch.randn(6, 4)
        descent = Descent({"all": list(net.parameters())}, optimiser, 1.0, team)
        descent.set_rates({"all": 1e-3})
        for _ in range(5):
            assert descent.step((net(data[team.rank :: team.size]) - 9).square().mean())
        return net.state_dict(), descent.state_dict()["state"]

    torch.testing.assert_close(on_ranks(3, work)[0], work(Team()))


def test_forked_ranks_resume_bit_for_bit_and_on_another_number_of_ranks(tmp_path, two_ranks, monkeypatch):
    config = TINY | {"task": {"time_limit": 0.3}}
    whole = wmloco.train(config=config, steps=480, out=tmp_path / "whole", quiet=True)
    halves = wmloco.train(config=config, steps=240, out=tmp_path / "halves", quiet=True)
    wmloco.train(resume=halves, steps=480, quiet=True)
    state = read_checkpoint(whole).training
    assert len(state["ranks"]) == 2 and dict(leaves(state)) == dict(leaves(read_checkpoint(halves).training))
    for rank in state["ranks"]:
        rank["curriculum"]["level"].fill_(3.0)
    alone = Trainer(read_checkpoint(whole).config, state=state)
    assert alone.iterate()["level/stones"] == 3 and alone.steps == 560


def test_a_followers_error_reaches_the_leader():
    def fail(team):
        raise wmloco.WmlocoError("no room")

    with pytest.raises(wmloco.WmlocoError, match=r"^no room$"), forked_team(2, fail) as team:
        team.total(torch.ones(1))


def test_a_forked_rank_that_dies_stops_the_run_and_the_checkpoint_is_whole(tmp_path, two_ranks, monkeypatch):
    def iterate(self, usual=Trainer.iterate):
        if self.team.rank and self.steps:
            os.kill(os.getpid(), signal.SIGKILL)
        return usual(self)

    monkeypatch.setattr(Trainer, "iterate", iterate)
    with pytest.raises(wmloco.WmlocoError, match="another rank has died"):
        wmloco.train(config=TINY, out=tmp_path / "run", quiet=True)
    assert read_checkpoint(tmp_path / "run").training["steps"] == 0


@contextlib.contextmanager
def as_torchrun(*arguments):
    """Two ranks, with the store and the variables that torchrun gives them. Its own store listens on all interfaces."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    given = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port), "TORCHELASTIC_USE_AGENT_STORE": "True"}
    given |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    command, pipes = [sys.executable, "-m", "wmloco", "train", *map(str, arguments)], subprocess.PIPE
    ranks = [
        subprocess.Popen(command, env=os.environ | given | {"RANK": rank}, stdout=pipes, stderr=pipes, text=True)
        for rank in "01"
    ]
    try:
        yield ranks
    finally:
        for rank in ranks:
            rank.kill()
            rank.communicate()


def test_distributed_ranks_train_as_forked_ones_do_and_stop_when_one_dies(tmp_path, two_ranks):
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(TINY))
    with as_torchrun("--config", tmp_path / "tiny.toml", "--steps=160", "--out", tmp_path / "run") as ranks:
        assert ["Saved 160 steps" in rank.communicate(timeout=200)[0] for rank in ranks] == [True, False]
        assert [rank.returncode for rank in ranks] == [0, 0]
    forked = wmloco.train(config=TINY, steps=160, out=tmp_path / "forked", quiet=True)
    assert dict(leaves(read_checkpoint(forked).training)) == dict(leaves(read_checkpoint(tmp_path / "run").training))

    with as_torchrun("--resume", tmp_path / "run", "--steps=100000000") as (leader, follower):
        next(line for line in leader.stdout if " left" in line)
        follower.kill()
        assert "another rank has died" in leader.communicate(timeout=200)[1] and leader.returncode == 1
    assert read_checkpoint(wmloco.train(resume=tmp_path / "run", steps=240, quiet=True)).origin.steps == 240
