import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import imageio_ffmpeg
import numpy as np
import psutil
import pytest

import wmloco
from helpers import FLAT, refusal
from wmloco.viewer.playback import Playback


def test_a_video_is_written_without_a_display(tiny_onnx, tmp_path):
    outcome = wmloco.play(tiny_onnx, terrain="beam", video=tmp_path / "fall.mp4")
    about, *frames = imageio_ffmpeg.read_frames(tmp_path / "fall.mp4")
    assert about["fps"] == 25 and len(frames) / 25 == pytest.approx(float(outcome.split()[-2]), abs=0.1)
    assert np.abs(np.subtract(*(np.frombuffer(frames[i], np.uint8).astype(int) for i in (0, -1)))).mean() > 1


def test_the_robot_obeys_the_steering_and_feels_a_push():
    playback = Playback(None, FLAT, 0, timed=False)
    playback.steering = (0.0, 0.0)
    for _ in range(75):
        playback.step()
    assert abs(playback.world.robot.position_w[0, 0]) < 0.3 and sum(playback.expert_weights) == pytest.approx(1)
    assert np.abs(playback.images["reconstruction"] - playback.images["depth"]).mean() < 0.1
    playback.push(0, 0.4)
    playback.step()
    assert playback.world.robot.velocity_w[0, 1] > 0.1
    playback.steering = None
    for _ in range(100):
        playback.step()
    assert playback.world.robot.position_w[0, 0] > 0.8 and len(playback.footfalls) >= 3


def test_each_episode_takes_the_latest_policy_of_a_run(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    playback = Playback(run, FLAT, 0, timed=False)
    wmloco.train(resume=run, steps=240, quiet=True)
    playback.begin(FLAT, 1)
    assert playback.actor.about["steps"] == 240


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: address already in use" in refusal("play", "--port", port)


@contextlib.contextmanager
def served():
    command = [sys.executable, "-m", "wmloco", "play", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            listening = [c.laddr.ip for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]
            assert listening == ["127.0.0.1"]
            yield url
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[1] == "" and process.returncode == 0
        finally:
            process.kill()


def test_the_page_is_served_on_loopback():
    with served() as url, contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("GET", "/")
        assert connection.getresponse().status == 200


def test_the_page_in_a_browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := os.environ.get("WMLOCO_BROWSER")):
        pytest.skip("WMLOCO_BROWSER names no Chromium")
    with served() as url, playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 900, "height": 700})
        page.set_default_timeout(60_000)
        page.goto(url)
        page.get_by_role("button", name="Step").click()
        time.sleep(1)
        for button, shown in (("Reset", r"^0\.00 s"), ("Step", r"^0\.02 s")):
            page.get_by_role("button", name=button, exact=True).click()
            playwright.expect(page.locator("input[disabled]:visible").first).to_have_value(
                re.compile(shown), timeout=60_000
            )
