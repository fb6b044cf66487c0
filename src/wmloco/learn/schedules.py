"""The presets' stages. Their tables are factors on `wmloco.task.config`'s weights and shares."""

from dataclasses import replace

from wmloco.learn.stages import Stage

_PAPER_TERRAINS = {"beam": 0.0, "uneven-stones": 0.0, "mixed": 0.0, "leap": 0.0}
_PLAIN = dict.fromkeys(
    ("run_up", "leap", "leeway", "sprint", "flight", "reach", "limbo", "beam_balance", "pelvis_acceleration"), 0.0
)


def _leaping(pay: float, **others: float) -> dict[str, float]:
    return _PLAIN | {"run_up": pay, "leap": pay} | others


# Modest pay from the start gives a lunge that crosses 0.8 m, and no more.
QUICK_STAGES = (
    Stage(12_000_000, (0.035, 0.035), rewards=_leaping(0.35, leeway=1), shares=_PAPER_TERRAINS),
    Stage(
        20_000_000,
        (0.035, 0.025),
        (0.004, 0.003),
        rewards=_leaping(0.35, leeway=1),
        shares=_PAPER_TERRAINS | {"gap": 1.3},
    ),
    Stage(
        25_000_000,
        (0.025, 0.0141),
        (0.003, 0.00151),
        rewards=_leaping(0.15, leeway=1),
        shares=_PAPER_TERRAINS | {"gap": 1.3},
    ),
    Stage(
        27_000_000,
        (0.0141, 0.005),
        (0.00151, 0.0005),
        rewards=_leaping(0.15, leeway=1),
        shares=_PAPER_TERRAINS | {"stairs": 1.8, "gap": 1.1, "stones": 0.5},
    ),
)

# A true leap needs a spell of high pay, which costs the other terrains until it ends. Randomisation comes after the
# skills have settled: begun earlier, it drowns what the leap and the stones have to learn from.
CPU_STAGES = (
    Stage(15_650_000, rewards=_PLAIN, shares=_PAPER_TERRAINS),
    Stage(23_000_000, rewards=_leaping(1), shares=_PAPER_TERRAINS | {"gap": 2.5}),
    Stage(28_330_000, (0.03, 0.019), (0.004, 0.0025), rewards=_leaping(0.8), shares=_PAPER_TERRAINS | {"gap": 2.5}),
    Stage(
        46_000_000,
        (0.019, 0.004),
        (0.0025, 0.0005),
        rewards=_leaping(0.15),
        shares=_PAPER_TERRAINS | {"gap": 1.9, "stones": 1.6},
    ),
    Stage(
        49_000_000,
        (0.015, 0.015),
        (0.002, 0.002),
        (0.6, 1),
        rewards=_leaping(0.15),
        shares=_PAPER_TERRAINS | {"gap": 1.3, "stones": 1.3},
    ),
    Stage(
        53_250_000,
        (0.015, 0.011),
        (0.002, 0.0015),
        (1, 1),
        rewards=_leaping(0.15),
        shares=_PAPER_TERRAINS | {"gap": 1.3, "stones": 1.3},
    ),
    Stage(
        70_000_000,
        (0.018, 0.012),
        (0.0015, 0.001),
        (1, 1),
        crowd=2,
        rewards=_leaping(0.15, leeway=1, flight=0.15, pelvis_acceleration=0.5, off_beam_centre=0),
        shares={"gap": 1.6, "beam": 0.8, "uneven-stones": 0.6, "mixed": 0.6, "leap": 0},
        floors={"gap": 3.2},
    ),
    Stage(
        88_000_000,
        (0.013, 0.005),
        (0.001, 0.0005),
        (1, 1),
        crowd=2,
        rewards=_leaping(0.15, leeway=1, flight=0.15, pelvis_acceleration=1),
        shares={"gap": 1.5, "stairs": 0.8, "beam": 1.4, "uneven-stones": 0.9, "mixed": 0.7, "leap": 0},
        floors={"gap": 3.2},
    ),
)

# New skills come much faster without randomisation. A 2 m leap needs a sprint, and a sprint needs a longer view.
_DRILLS = Stage(
    98_680_000,
    (0.025, 0.025),
    (0.003, 0.003),
    crowd=2,
    by_terrain=True,
    rewards={"run_up": 0.35, "leap": 0.25, "flight": 0.6, "sprint": 0.8, "pelvis_acceleration": 0.0, "limbo": 0.0},
    shares={"stairs": 0.4, "gap": 0.4, "stones": 0.3, "beam": 4, "uneven-stones": 0.8, "mixed": 0.3, "leap": 4},
)
_LEAPS = replace(
    _DRILLS, until=111_310_000, rewards=_DRILLS.rewards | {"reach": 4, "flight": 1.2}, floors={"leap": 5.5}
)
_SPRINTING = {"run_up": 0.2, "leap": 0.05, "flight": 0.8, "sprint": 2, "reach": 3}
_SPRINTS = replace(
    _LEAPS,
    until=190_000_000,
    entropy=(0.0018, 0.0018),
    more_rows=12,
    rewards=_SPRINTING | {"pelvis_acceleration": 0.0},
    shares=_DRILLS.shares | {"beam": 1.2, "uneven-stones": 0.4, "leap": 7},
)
_EVERYTHING = replace(
    _SPRINTS,
    until=210_000_000,
    target_kl=(0.021, 0.021),
    entropy=(0.0003, 0.0003),
    randomness=(0.8, 0.8),
    crowd=3,
    depth_decoder=(256, 256),
    rewards=_SPRINTING | {"leap": 0.1, "flight": 0.2},
    shares={"stairs": 0.7, "gap": 1.8, "beam": 3.4, "leap": 3.6},
    floors={"gap": 3.6, "leap": 7},
    exposure={"beam": 0.3, "leap": 0.15},
)
_IN_FULL = replace(_EVERYTHING, until=235_000_000, randomness=(1, 1))
_SETTLING = replace(_IN_FULL, until=295_000_000, target_kl=(0.021, 0.004), reference=True)
_FINISHING = replace(_SETTLING, until=313_000_000, target_kl=(0.014, 0.004), finish_hold=1.5)
# While speed is paid so well, a risky leap earns more than a safe one.
_CAUTION = replace(
    _FINISHING,
    until=325_000_000,
    target_kl=(0.016, 0.016),
    entropy=(0.0001, 0.0001),
    failure_penalty=10.0,
    rewards=_FINISHING.rewards | {"sprint": 1.2, "reach": 1.5, "leap": 0.05},
    shares=_FINISHING.shares | {"beam": 2.4, "leap": 5},
)
_CARE = replace(_CAUTION, until=346_000_000, target_kl=(0.016, 0.003), failure_penalty=20.0)
LONG_STAGES = (*CPU_STAGES, _DRILLS, _LEAPS, _SPRINTS, _EVERYTHING, _IN_FULL, _SETTLING, _FINISHING, _CAUTION, _CARE)
