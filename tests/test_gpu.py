"""The GPU's code paths. Most need no GPU: they use Warp on the CPU, Numba's CUDA simulator, and torch's meta device."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import wmloco
from helpers import STANDING, TINY, everyone, placed, refusal, tensor, tiny_config
from wmloco.learn.checkpoint import read_checkpoint
from wmloco.learn.placement import Placement
from wmloco.learn.trainer import Trainer
from wmloco.robot import g1
from wmloco.robot.camera import View
from wmloco.robot.motors import Drive
from wmloco.sim import depth, probe, slots
from wmloco.sim.engines import Engine
from wmloco.sim.model import DETAIL
from wmloco.sim.state import Build, ContactOverflowError, RobotState
from wmloco.task.reward_sum import TERMS
from wmloco.task.supply import Supply, padded
from wmloco.terrain.segments import Flat, Gap, Stairs, Stones, build_course

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
COURSE = build_course([Flat(1.0), Stairs(1, 0.15, 0.5), Stones(4, 0.25, 0.45)])


def warp_physics(poses, device):
    pytest.importorskip("mujoco_warp")
    physics = Engine("warp", torch.device(device)).build(len(poses), "fast", Drive())
    physics.place(everyone(len(poses)).to(device), tensor(poses).to(device), torch.zeros(len(poses), 3, device=device))
    return physics


@pytest.mark.parametrize("device", DEVICES)
def test_warp_and_mujoco_agree_with_feet_on_the_edges_of_stairs_and_stones(device, monkeypatch):
    converged = DETAIL["fast"]._replace(solver_iterations=30, solver_tolerance=1e-6)
    monkeypatch.setitem(DETAIL, "fast", converged)
    poses = [
        [x, 0, STANDING[2] + z, *STANDING[3:]] for x, z in ((0, 0), (1.02, 0.15), (1.45, 0.15), (1.95, 0.15), (0, 0))
    ]
    one, delay = torch.ones(5), tensor([0, 0.01, 0.02, 0, 0])
    build = Build(
        1.05 * one, 2 * one, torch.zeros(5, 3), 0.7 * one, torch.ones(5, 29), 1.1 * torch.ones(5, 2, 29), delay
    )
    inputs, found = [tensor([g1.DEFAULT_POSE] * 5) + 0.02, tensor([COURSE.boxes] * 5), torch.arange(5) < 4], []
    for physics, on in ((placed(poses, "fast"), "cpu"), (warp_physics(poses, device), device)):
        physics.rebuild(everyone(5).to(on), Build(*(values.to(on) for values in build)))
        for _ in range(8):
            assert not physics.step(*(values.to(on) for values in inputs)).any()
        physics.check()
        found.append({name: values.cpu() for name, values in vars(physics.read()).items()})
    tolerances = {
        "foot_force_w": 60,
        "joint_torque": 4,
        "joint_velocity": 0.6,
        "angular_velocity_b": 0.3,
        "velocity_w": 0.1,
    }
    for name in found[0]:
        tolerance = tolerances.get(name, 0.002 if name.endswith("position_w") else 0.02)
        torch.testing.assert_close(found[0][name], found[1][name], atol=tolerance, rtol=0, msg=lambda m, n=name: n + m)
    assert (found[1]["foot_force_w"][:4, :, 2].sum(dim=1) > 100).all() and found[1]["position_w"][4, 2] == STANDING[2]


@pytest.mark.parametrize("device", DEVICES)
def test_warp_names_an_overflow_and_survives_a_nan(device):
    physics = warp_physics([STANDING, [1.3, *STANDING[1:]]], device)
    target, boxes = (
        tensor([g1.DEFAULT_POSE] * 2),
        tensor([build_course([Flat(1.0), *[Gap(0.01), Flat(0.01)] * 40]).boxes] * 2),
    )
    target[0, 0] = torch.nan
    for _ in range(4):
        assert physics.step(target.to(device), boxes.to(device), everyone(2).to(device)).tolist() == [True, False]
    assert all(values.isfinite().all() for values in vars(physics.read()).values())
    with pytest.raises(ContactOverflowError):
        physics.check()


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_moves_between_back_ends(device, tmp_path):
    pytest.importorskip("mujoco_warp")
    run = wmloco.train(
        config=TINY | {"task": {"time_limit": 0.1}}, steps=80, out=tmp_path / "run", device=device, quiet=True
    )
    for steps, physics in ((160, "warp"), (240, "warp"), (320, "mujoco")):
        wmloco.train(resume=run, steps=steps, device=device, physics=physics, quiet=True)
        checkpoint = read_checkpoint(run)
        assert physics in checkpoint.origin.machine and checkpoint.training["diverged"] == 0


@needs_gpu
def test_a_run_moves_between_a_learner_on_the_gpu_and_one_on_the_cpu(tmp_path):
    config = TINY | {"task": {"rewards": {"motion_prior": 1.0}}}
    run = wmloco.train(config=config, steps=80, out=tmp_path / "run", quiet=True)
    for steps, device in ((160, "cuda"), (240, "cuda"), (320, "cpu")):
        wmloco.train(resume=run, steps=steps, device=device, physics="mujoco", quiet=True)
        origin = read_checkpoint(run).origin
        assert origin.steps == steps and (torch.cuda.get_device_name() in origin.machine) == (device == "cuda")


def kernel_results(device="cpu"):
    poses = np.array([[x, 0.05, STANDING[2] + 0.15, *STANDING[3:]] for x in (0.9, 1.45, 1.95)])
    poses[1, 7] = -1.3
    state, boxes = vars(placed(poses).read()), tensor([COURSE.boxes] * 3).to(device)
    robot = RobotState(**{name: values.to(device) for name, values in state.items()})
    filled, parts = [boxes.new_zeros(3, 8, *more) for more in ([3], [3], [])], torch.arange(4, device=device)
    crowded = slots.fill_slots(boxes, parts, robot.part_position_w, robot.part_rotation_w, filled)
    image = depth.DepthCamera(View().rays()[::2, ::2]).render(depth.Scene.of(robot), boxes, boxes.new_ones(3))
    heights = probe.mean_heights(boxes, robot.position_w - 0.5, (10, 4), boxes.new_tensor([0.1, 0.2]))
    return [image, heights, crowded, *filled, *vars(probe.probe_feet(robot, boxes)).values()]


@needs_gpu
def test_the_kernels_give_the_same_on_a_gpu():
    torch.testing.assert_close(kernel_results("cuda"), kernel_results(), atol=1e-4, rtol=0, check_device=False)


def test_the_kernels_give_the_same_in_numbas_cuda_simulator(tmp_path):
    program = "import sys, torch, test_gpu; torch.save(test_gpu.kernel_results(), sys.argv[1])"
    program += "; assert test_gpu.wmloco.sim.cuda.cuda_kernel.cache_info().currsize == 4"
    variables = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "NUMBA_DISABLE_JIT": "1"}
    subprocess.run(
        [sys.executable, "-c", program, tmp_path / "a.pt"], env=variables, cwd=Path(__file__).parent, check=True
    )
    torch.testing.assert_close(torch.load(tmp_path / "a.pt"), kernel_results(), atol=1e-4, rtol=0)


def test_the_kernels_compile_for_a_gpu(monkeypatch):
    pytest.importorskip("numba_cuda", reason="needs the gpu extra, but no GPU")
    from numba import cuda

    from wmloco.sim.cuda import cuda_kernel

    def compile_and_run(function, *tensors):
        kinds = cuda.typing.typeof.typeof(tuple(values.numpy() for values in tensors))
        assert ".entry" in cuda.compile_ptx(cuda_kernel(function).py_func, (kinds,), cc=(8, 0))[0]
        wmloco.sim.jit.launch(function, *tensors)

    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(8, 0)))
    for module in (depth, probe, slots):
        monkeypatch.setattr(module, "launch", compile_and_run)
    kernel_results()


class MetaEngine:
    """Physics whose tensors have shapes but no values, so that reading one on the host is an error."""

    name, device, threads = "meta", torch.device("meta"), 1

    def build(self, robots, *_):
        self.state = RobotState(
            **tree_map_only(torch.Tensor, lambda t: t.to("meta"), vars(placed([STANDING] * robots).read()))
        )
        return self

    def read(self):
        return self.state

    def step(self, target, boxes, running):
        return ~running

    rebuild = place = push = check = lambda *_: None


class NothingFromTheHost(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        leaves = tree_leaves((arguments, options, result))
        assert all(t.is_meta or t.dim() == 0 for t in leaves if isinstance(t, torch.Tensor)), function
        return result


def test_a_step_neither_reads_from_the_device_nor_builds_tensors_on_the_host(monkeypatch):
    for module in (depth, probe):
        monkeypatch.setattr(module, "launch", lambda *_: None)
    monkeypatch.setattr(Supply, "restock", lambda self: setattr(self, "boxes", padded(self.boxes, 5)))
    monkeypatch.setattr(torch, "Generator", lambda device, kind=torch.Generator: kind())
    config = tiny_config(task={"rewards": dict.fromkeys([*TERMS, "motion_prior"], 1.0)})
    trainer = Trainer(config, Placement(MetaEngine.device, MetaEngine()))
    trainer.collector.collect(trainer.policy, 10)  # constants are copied once
    with NothingFromTheHost():
        rollout = trainer.collector.collect(trainer.policy, 10)
        assert trainer.learner.evaluate(trainer.learner.prepare(rollout))[1].is_meta
        assert trainer.prior.reward(rollout).is_meta


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_refused_with_what_to_do(tmp_path):
    assert "use --device cpu" in refusal("train", "--device", "cuda", "--out", tmp_path / "run")


def test_a_missing_extra_is_refused_with_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco_warp", None)
    monkeypatch.delitem(sys.modules, "wmloco.sim.warp", raising=False)
    assert ".[gpu]" in refusal("train", "--physics", "warp", "--out", tmp_path / "run")


def test_more_robots_than_memory_holds_are_refused_with_how_many_fit(tmp_path, monkeypatch):
    monkeypatch.setattr("wmloco.machine.free_memory", lambda device: 2e9)
    assert "set robots to at most" in refusal("train", "--preset", "paper", "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
