"""`bench`: every measurement, in one run."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from wmloco.benchmarks import jobs
from wmloco.errors import WmlocoError
from wmloco.learn.placement import place
from wmloco.presets import make_config

VERSION = 1


def bench(
    robots: Sequence[int] = (16, 512, 5120),
    *,
    seconds: float = 20.0,
    rates_only: bool = False,
    device: str = "cpu",
    physics: str | None = None,
    say: Callable[[str], object] = lambda line: None,
) -> dict[str, Any]:
    """Measure stepping rates for about `seconds` at each number of robots and, unless `rates_only`, time whole jobs."""
    if not 0 < seconds <= 3600:
        raise WmlocoError(f"seconds must be more than 0 and at most 3600, not {seconds}")
    for count in robots:
        place(make_config(changes={"robots": count}), device, physics)
    results: dict[str, Any] = {"version": VERSION, "sizes": []}
    for count in robots:
        size = json.loads(jobs.run_module("wmloco.benchmarks.rates", json.dumps([count, seconds, device, physics])))
        results["sizes"].append(size)
        say(f"{count:,} robots ({size['machine']}), at most {size['peak_gigabytes']:.2f} GB")
        rates = ", ".join(f"{name} {size[name]:,.0f}" for name in ("bare", "environment", "training"))
        say(f"  steps a second: {rates} ({size['share_of_bare']:.0%} of bare)")
        say(f"  microseconds a step: {_listed(size['microseconds_per_step'], '.1f')}")
        if not rates_only:
            size["seconds"] = jobs.sized_jobs(count, device, physics)
            size["inference_milliseconds"] = jobs.inference(count, steps=max(20_000 // count, 20))
            say(f"  seconds: {_timings(size['seconds'])}")
            say(f"  milliseconds for an ONNX step: {_listed(size['inference_milliseconds'], '.2f')}")
    if not rates_only:
        results |= {"seconds": jobs.fixed_jobs(), "inference_milliseconds": jobs.inference(1, steps=5000)}
        say(f"seconds: {_timings(results['seconds'])}")
        say(f"milliseconds for one robot's ONNX step: {_listed(results['inference_milliseconds'], '.2f')}")
    return results


def _listed(values: dict[str, float], form: str) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value:{form}}" for name, value in values.items())


def _timings(seconds: dict[str, dict[str, float]]) -> str:
    return "; ".join(f"{job.replace('_', ' ')}: {_listed(ways, '.2f')}" for job, ways in seconds.items())
