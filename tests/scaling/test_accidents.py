"""Real signals, a real full disk and a real HTCondor pool, through the command line."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.long


def start(study, out, *more, **options):
    command = [sys.executable, "-m", "polvbs", "run", study, "--out", out, *more]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def finish(process, out, undisturbed):
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    assert (out / "results.json").read_text() == undisturbed
    assert json.loads((out / "tagger/tagger.json").read_text())
    assert not [path for path in out.rglob("*") if "partial" in path.name]
    return errors


def test_ctrl_c_and_killed_drivers_and_then_two_runs_at_once(tiny_file, undisturbed, tmp_path):
    stops = {"Drawing": signal.SIGINT, "Training": signal.SIGKILL, "Reporting": signal.SIGKILL}
    for stage, stop in stops.items():
        with start(tiny_file, tmp_path) as process:
            assert any(line.startswith(stage) for line in process.stderr)
            time.sleep(0.05)
            process.send_signal(stop)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode != 0
        assert not (tmp_path / "results.json").exists()
    both = [start(tiny_file, tmp_path) for _ in range(2)]
    both[0].wait(), both[1].wait()
    errors = [finish(process, tmp_path, undisturbed) for process in both]
    assert sum("Waiting for another run" in text for text in errors) == 1
    assert not any("Drawing" in text for text in errors)


def test_a_full_disk(tiny_file, undisturbed, tmp_path):
    def mount(options):
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path]
        return subprocess.run(command, capture_output=True).returncode == 0

    if not mount("size=200k"):
        pytest.skip("needs the right to mount a small file system")
    try:
        for size in ("200k", "1700k"):  # It fills up at the events, and then at the report.
            assert mount(f"remount,size={size}")
            process = start(tiny_file, tmp_path / "out")
            errors = process.communicate()[1]
            assert process.returncode == 1, errors
            assert "Traceback" not in errors
            assert not (tmp_path / "out/results.json").exists()
        assert "Reporting" in errors
        assert mount("remount,size=50m")
        finish(start(tiny_file, tmp_path / "out"), tmp_path / "out", undisturbed)
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_a_study_through_an_htcondor_pool(tiny_file, undisturbed, tmp_path):
    if not shutil.which("condor_submit") or os.geteuid() == 0:
        pytest.skip("needs HTCondor with its daemons, and a user other than root")
    pool = [sys.executable, Path(__file__).parents[2] / "scripts/htcondor_pool.py"]
    subprocess.run([*pool, "start", tmp_path / "pool"], check=True)
    try:
        environment = os.environ | {"CONDOR_CONFIG": str(tmp_path / "pool/condor_config")}
        options = "--backend", "htcondor", "--workers", "2"
        process = start(tiny_file, tmp_path / "out", *options, env=environment, cwd=tmp_path)
        finish(process, tmp_path / "out", undisturbed)
        assert (tmp_path / "pool/log/ShadowLog").read_text().count("was ACCEPTED") == 2
    finally:
        subprocess.run([*pool, "stop", tmp_path / "pool"], check=True)
