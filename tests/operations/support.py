"""What the operations tests share: a small term, processes that are ended by their id, and score checks."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyspark

from idisc_spark import Simulation

ROOT = Path(__file__).parents[2]
SUBMIT = ROOT / "scripts" / "submit.sh"
OPERATING = ROOT / "docs" / "operating.md"
PROGRAMS = Path(__file__).with_name("programs")
SPARK_HOME = Path(pyspark.__file__).parent
IDISC = [sys.executable, "-m", "idisc_spark"]
PATIENCE = 900
# These jobs end before Java's optimizing compiler could repay its time.
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"

TERM = Simulation(students=400, events_per_student=25, days=(6,))
# Two courses are over, one is on its fifth day, and one has not begun.
AS_OF = "2025-09-12"


def need(present, what):
    # Here, since the scripts that run on other Sparks use this module and have no pytest.
    import pytest

    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this needs {what}; .ci/run installs it")


def tool(name):
    """A folder that .ci/install has filled."""
    folder = Path(os.environ.get("IDISC_TOOLS", Path.home() / ".cache" / "idisc-spark"), name)
    need(folder.is_dir(), str(folder))
    return folder


def jars(name):
    return sorted(map(str, tool(name).glob("*.jar")))


def environment(**more):
    """This process's, without what its own Spark session or an activated environment put there."""
    spark = ("PYSPARK_", "SPARK_", "PYTHONPATH", "VIRTUAL_ENV")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(spark)}
    ours = {"SPARK_LOCAL_IP": "127.0.0.1", "JAVA_TOOL_OPTIONS": QUICK_JAVA}
    return kept | ours | {name: str(value) for name, value in more.items()}


def checkout_environment(*libraries, **more):
    """For a Python that runs this checkout, and not a copy that it may have installed."""
    return environment(PYTHONPATH=os.pathsep.join(map(str, [ROOT, *libraries])), **more)


@cache
def spark_home(python):
    return Path(run([python, "-c", "import pyspark; print(pyspark.__path__[0])"]).stdout.strip())


def submit_environment(**more):
    return environment(SPARK_HOME=SPARK_HOME, PYSPARK_DRIVER_PYTHON=sys.executable, **more)


def run(command, status=0, env=None, **options):
    done = subprocess.run(
        list(map(str, command)),
        env=env or checkout_environment(),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        **options,
    )
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-6000:]
    return done


@contextmanager
def started(command, log, env=None):
    """A process in a group of its own, in the log's folder. The group is killed on leaving."""
    with open(log, "w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=env or checkout_environment(),
            cwd=log.parent,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, process, log, pause=0.2):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert process.poll() is None, log.read_text()[-6000:]
        assert time.monotonic() < deadline, log.read_text()[-6000:]
        time.sleep(pause)
    return result


def run_as_printed(words, folder, env):
    """Run, in a shell in `folder`, the one indented command of docs/operating.md that has these words."""
    (command,) = re.findall(rf"^    (.*{re.escape(words)}.*)", OPERATING.read_text(), re.MULTILINE)
    (folder / "scripts").symlink_to(SUBMIT.parent)
    return run(["bash", "-c", command], env=env, cwd=folder)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def assert_same_scores(actual: pd.DataFrame, expected: pd.DataFrame, tolerance=1e-9):
    actual, expected = (frame.sort_values("enrolment_id") for frame in (actual, expected))
    for name in ("enrolment_id", "status", "horizon", "events"):
        assert actual[name].tolist() == expected[name].tolist()
    for name in ("probability", "embedding"):
        ours, theirs = (np.array(frame[name].tolist(), float) for frame in (actual, expected))
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
