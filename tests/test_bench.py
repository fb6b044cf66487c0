import json

import pytest

from helpers import refusal
from wmloco.benchmarks import jobs
from wmloco.cli import main


def test_rates_come_with_their_parts(tmp_path):
    main(["bench", "--robots", "4", "--seconds", "0.4", "--rates-only", "--json", str(tmp_path / "bench.json")])
    results = json.loads((tmp_path / "bench.json").read_text())
    (size,) = results["sizes"]
    assert size["share_of_bare"] == pytest.approx(size["training"] / size["bare"])
    assert {"physics", "depth", "task", "acting", "forward", "backward", "optimiser"} <= size[
        "microseconds_per_step"
    ].keys()


def test_jobs_are_timed_through_both_interfaces():
    seconds = jobs.sized_jobs(2, "cpu", None)
    assert seconds["eval"].keys() == seconds["first_iteration"].keys() == {"api", "cli"}
    assert 0 < (times := jobs.inference(2, steps=10))["median"] <= times["p99"]


def test_a_bad_size_is_refused_before_any_is_measured():
    assert "robots must be between" in refusal("bench", "--robots", 512, 0)
