"""The MuJoCo model of the G1, at two levels of detail."""

import math
from typing import Literal, NamedTuple

import mujoco
import numpy as np

from wmloco.robot import camera, g1
from wmloco.robot.motors import CONTROL_DT, MOTORS, Drive
from wmloco.sim.slots import PARKED_Z
from wmloco.sim.state import CAPSULES, FEET

Fidelity = Literal["fast", "reference"]


class Detail(NamedTuple):
    """What a model spends its time on."""

    joints: int  # how many, from the first; the others are welded at the default pose
    substeps: int
    solver_iterations: int
    solver_tolerance: float
    slots: int  # terrain boxes that can be near the robot at once
    capsules: tuple[g1.Capsule, ...]  # the parts, besides the feet, that collide


DETAIL: dict[Fidelity, Detail] = {
    "fast": Detail(g1.LEG_AND_WAIST_JOINTS, 2, 12, 1e-3, 8, g1.SHINS),
    "reference": Detail(len(g1.JOINTS), 4, 20, 1e-6, 16, g1.SHINS + g1.THIGHS + g1.TRUNK),
}
FRICTION = 1.0

# Two geoms collide if the contype of one shares a bit with the conaffinity of the other.
_TERRAIN, _LEFT_LEG = 1, 2
_BOX = mujoco.mjtGeom.mjGEOM_BOX
_FOUND = 1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND)
_FORCE = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
_NET_FORCE = 3


def build_model(fidelity: Fidelity, drive: Drive) -> mujoco.MjModel:
    """The robot, and empty slots for terrain boxes. Its controls are joint position targets.

    The slots are the first geoms. Each part's outline is also a site, whether it collides or not.
    """
    detail = DETAIL[fidelity]
    joints = max(detail.joints, drive.driven)
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.compiler.fusestatic = True
    spec.default.geom.friction[0] = FRICTION
    _set_options(spec.option, detail)
    for _ in range(detail.slots):
        spec.worldbody.add_geom(type=_BOX, size=[1, 1, 1], pos=[0, 0, PARKED_Z], contype=_TERRAIN, conaffinity=0)
    add_links(spec, joints)
    _add_motors(spec, joints, drive)
    _add_outlines(spec, detail)
    _add_contact_sensors(spec)
    pitch = [math.cos(camera.MOUNT_PITCH / 2), 0, math.sin(camera.MOUNT_PITCH / 2), 0]
    spec.body(g1.TORSO).add_site(name="camera", pos=camera.MOUNT_POSITION, quat=pitch)
    return spec.compile()


def _set_options(option: mujoco.MjOption, detail: Detail) -> None:
    option.timestep = CONTROL_DT / detail.substeps
    option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.iterations, option.tolerance = detail.solver_iterations, detail.solver_tolerance
    option.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE
    option.ls_iterations = round(2.5 * detail.solver_iterations)
    off = mujoco.mjtDisableBit
    # The midphase's tree is built once and would miss slots that move. A silent reset would hide a robot that diverged.
    option.disableflags |= off.mjDSBL_MIDPHASE | off.mjDSBL_ISLAND | off.mjDSBL_AUTORESET


def add_links(spec: mujoco.MjSpec, joints: int) -> None:
    """The G1's bodies, of which the first `joints` move."""
    for index, link in enumerate(g1.LINKS, -1):
        body = (spec.body(link.parent) if link.parent else spec.worldbody).add_body(
            name=link.name,
            pos=link.position,
            quat=link.orientation,
            mass=link.mass,
            ipos=link.centre_of_mass,
            iquat=link.principal_axes,
            inertia=link.principal_inertia,
            explicitinertial=True,
        )
        if not link.parent:
            body.add_freejoint()
            continue
        axis = np.eye(3)["xyz".index(link.axis)]
        if index < joints:
            body.add_joint(name=link.name, axis=axis, range=link.range, armature=MOTORS[index].armature)
        else:
            turn = np.zeros(4)
            mujoco.mju_axisAngle2Quat(turn, axis, g1.DEFAULT_POSE[index])
            mujoco.mju_mulQuat(body.quat, np.array(link.orientation), turn)


def _add_motors(spec: mujoco.MjSpec, joints: int, drive: Drive) -> None:
    """PD servos on DC motors, whose supply voltage makes the torque fall with speed at every substep."""
    servos = zip(g1.JOINTS[:joints], MOTORS, drive.gains.T, drive.target_range.T, strict=False)
    for name, motor, (kp, kd), span in servos:
        actuator = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        # With a motor constant of 1, the voltage is the no-load speed and the resistance sets the stall torque.
        actuator.set_to_dcmotor(
            motorconst=[1.0, 1.0],
            resistance=motor.no_load_speed / motor.stall_torque,
            saturation=[motor.peak_torque, 0, 0],
            controller=[kp, 0, kd, 0, 0, motor.no_load_speed],
            ctrlspec=int(mujoco.mjtCtrlInput.mjINPUT_POS),
        )
        actuator.ctrlrange, actuator.ctrllimited = span, True


def _add_outlines(spec: mujoco.MjSpec, detail: Detail) -> None:
    outlines = [
        (foot, f"{side}_ankle_roll", True, {"type": _BOX, "pos": g1.FOOT_CENTRE, "size": g1.FOOT_HALF_SIZE})
        for foot, side in zip(FEET, g1.SIDES, strict=True)
    ]
    for part in CAPSULES:
        shape = {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "fromto": part.start + part.end, "size": [part.radius, 0, 0]}
        outlines.append((part.name, part.link, part in detail.capsules, shape))
    for name, link, collides, shape in outlines:
        spec.body(link).add_site(name=name, **shape)
        if collides:
            contype = _LEFT_LEG if name.startswith("left_") else 0
            conaffinity = _TERRAIN | (_LEFT_LEG if name.startswith("right_") else 0)
            spec.body(link).add_geom(name=name, contype=contype, conaffinity=conaffinity, density=0, **shape)


def _add_contact_sensors(spec: mujoco.MjSpec) -> None:
    """Readings, in order: each foot's contacts with the terrain and their net force; the contacts of the pelvis and
    of the torso with the terrain; and all contacts."""
    body, contact = mujoco.mjtObj.mjOBJ_BODY, mujoco.mjtSensor.mjSENS_CONTACT
    on_terrain = {"type": contact, "objtype": body, "objname": "world", "reftype": body}
    for side in g1.SIDES:
        spec.add_sensor(refname=f"{side}_ankle_roll", intprm=[_FOUND | _FORCE, _NET_FORCE, 1], **on_terrain)
    for link in ("pelvis", g1.TORSO):
        spec.add_sensor(refname=link, intprm=[_FOUND, 0, 1], **on_terrain)
    spec.add_sensor(type=contact, intprm=[_FOUND, 0, 1])
