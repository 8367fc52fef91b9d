"""`idisc demo` after a plain pip install, outside the checkout, in an environment that is not activated."""

import re
import shutil
import sys

import pytest

from tests.operations.support import ROOT, need, run

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run([sys.executable, "-m", "venv", folder])
    yield folder / "bin" / "python"
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs(python, tmp_path, source):
    pip = [python, "-m", "pip", "--quiet"]
    if source == "wheel":
        run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT])
        (requirement,) = tmp_path.glob("*.whl")
    else:
        need((ROOT / ".git").exists() and shutil.which("git"), "git, and a clone")
        requirement = f"git+{ROOT.as_uri()}"
    run([*pip, "uninstall", "--yes", "idisc-spark"])
    run([*pip, "install", "--no-compile", requirement])

    where = run([python, "-c", "import idisc_spark; print(idisc_spark.__file__)"], cwd=tmp_path).stdout
    assert where.startswith(str(python.parents[1]))
    printed = run([python.with_name("idisc"), "demo"], cwd=tmp_path).stdout
    assert float(re.search(r"Held-out AUC: ([\d.]+)", printed)[1]) > 0.7
