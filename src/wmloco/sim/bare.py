"""Bare stepping: the rate of MuJoCo alone, against which training speed is judged.

The definition is fixed, whatever model training uses: 512 robots of 29 joints, position servos, one box for each foot,
five terrain boxes, `implicitfast`, 4 solver iterations and two 10 ms steps for each control step, with random actions
and fallen robots reset.
"""

import time

import mujoco
import numpy as np
from mujoco.batch import Batch

from wmloco.machine import cores
from wmloco.robot import g1
from wmloco.robot.motors import CONTROL_DT, PEAK_TORQUE, Drive
from wmloco.sim.model import add_links

_BOX = mujoco.mjtGeom.mjGEOM_BOX
_FALLEN = 0.45  # pelvis height


def bare_model() -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    option, off = spec.option, mujoco.mjtDisableBit
    option.timestep, option.integrator = CONTROL_DT / 2, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.iterations, option.ls_iterations, option.tolerance = 4, 10, 1e-3
    option.disableflags |= off.mjDSBL_MIDPHASE | off.mjDSBL_ISLAND
    for top in (0, -50, -50, -50, -50):
        spec.worldbody.add_geom(type=_BOX, size=[20, 20, 1], pos=[0, 0, top - 1], contype=1, conaffinity=0)
    add_links(spec, len(g1.JOINTS))
    for joint, (kp, kd), peak in zip(g1.JOINTS, Drive().gains.T, PEAK_TORQUE, strict=True):
        servo = spec.add_actuator(target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=[-peak, peak])
        servo.set_to_position(kp=kp, kv=kd)
    for side in g1.SIDES:
        foot = spec.body(f"{side}_ankle_roll")
        foot.add_geom(type=_BOX, size=g1.FOOT_HALF_SIZE, pos=g1.FOOT_CENTRE, contype=0, conaffinity=1, density=0)
    return spec.compile()


def bare_stepping_rate(robots: int = 512, seconds: float = 2.0) -> float:
    """Control steps a second, on all cores. Only the time inside MuJoCo counts."""
    batch, rng = Batch(bare_model(), robots, cores()), np.random.default_rng(0)
    qpos, ctrl = batch.bind("qpos"), batch.bind("ctrl")
    scale = Drive().action_scale * (np.arange(len(g1.JOINTS)) < g1.LEG_JOINTS)
    fallen, steps, spent = np.arange(robots), 0, 0.0
    while spent < seconds:
        batch.reset(fallen)
        qpos[fallen] = g1.STANDING
        ctrl[:] = g1.DEFAULT_POSE + scale * rng.normal(0, 0.6, ctrl.shape)
        started = time.perf_counter()
        batch.step(None, 2)
        steps, spent = steps + robots, spent + time.perf_counter() - started
        fallen = np.flatnonzero(qpos[:, 2] < _FALLEN)
    return steps / spent
