"""What a user is told about an old platform, an address or a missing jar, and what they are never shown."""

import subprocess
import sys

import pyarrow
import pytest
from pyarrow import fs

from idisc_spark import IDiscError
from idisc_spark.config import secrets
from idisc_spark.config.sources import Source
from idisc_spark.io import storage
from idisc_spark.io.sources.read import read_source
from idisc_spark.io.stores import ArrowStore
from tests.operations.support import ROOT


@pytest.mark.parametrize(
    ("pretence", "message"),
    [
        ("import sys; sys.version_info = (3, 9, 0)", "needs Python 3.11 or later"),
        ("import pydantic; pydantic.VERSION = '1.10.6'", "needs pydantic 2.5 or later, and 1.10.6 is"),
    ],
)
def test_an_old_platform_gets_one_line(pretence, message):
    code = f"{pretence}\nfrom idisc_spark.cli import launch\nlaunch('fit', 'config.toml', '--model=model')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert done.returncode != 0


@pytest.mark.parametrize(
    ("address", "remedy"),
    [
        ("wasbs://lake@account.blob.example/scores", "no client for wasbs://. Give the path at which"),
        ("abfss://team@onelake.dfs.fabric.microsoft.com/x/Files", "file:/lakehouse/default/Files"),
        ("abfss://lake@account.dfs.example/scores", "needs pyarrow 16, and this is 15.0.2. Give the path"),
    ],
)
def test_an_address_that_the_driver_cannot_use_is_refused_at_once(monkeypatch, address, remedy):
    monkeypatch.setattr(pyarrow, "__version__", "15.0.2")
    monkeypatch.delattr(fs, "FileSystem")  # So that nothing could be contacted.
    with pytest.raises(IDiscError, match=remedy):
        storage.require_writable(address)


def test_the_early_check_fails_where_the_save_would_and_leaves_nothing(tmp_path, monkeypatch):
    storage.require_writable(tmp_path / "new" / "model")

    def refuse(*_):
        raise PermissionError(1, "")

    monkeypatch.setattr(ArrowStore, "rename", refuse)
    for folder in (tmp_path, tmp_path / "new" / "model"):
        with pytest.raises(IDiscError, match="Cannot write in"):
            storage.require_writable(folder)
    assert list(tmp_path.iterdir()) == []


def test_avro_names_its_jar(spark, tmp_path):
    (tmp_path / "log.avro").write_bytes(b"Obj\x01")
    with pytest.raises(IDiscError, match=rf"--packages org.apache.spark:spark-avro_2.1\d:{spark.version}"):
        read_source(spark, Source(path=str(tmp_path / "log.avro")), "events")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("jdbc:mysql://ann:top/secret@db/lms", "jdbc:mysql://ann:***@db/lms"),
        (
            "jdbc:mysql://ann@uni:top@secret/9@db:3306/lms?ssl=true",
            "jdbc:mysql://ann@uni:***@db:3306/lms?ssl=true",
        ),
        ("jdbc:mysql://ann:1234/secret@db/lms", "jdbc:mysql://ann:***@db/lms"),
        (
            "jdbc:postgresql://db:5432/lms?user=a@b&password=top@se/cret",
            "jdbc:postgresql://db:5432/lms?user=a@b&password=***",
        ),
        ("jdbc:oracle:thin:ann/top@se/cret@db:1521/lms", "jdbc:oracle:thin:ann/***@db:1521/lms"),
        ("abfss://lake@account:443/scores", "abfss://lake@account:443/scores"),
    ],
)
def test_a_password_with_a_slash_or_an_at_sign_is_hidden(monkeypatch, url, shown):
    monkeypatch.setattr(secrets, "_seen", set())
    assert secrets.redact(f"Cannot reach {url} now") == f"Cannot reach {shown} now"


def test_a_piece_of_a_password_that_a_driver_quotes_is_hidden(monkeypatch):
    monkeypatch.setattr(secrets, "_seen", set())
    monkeypatch.setenv("LMS", "horse/battery")
    secrets.expand_variables("jdbc:other://ann:${LMS}@db/lms", "events.options.url")
    assert secrets.redact("Incorrect port value: horse") == "Incorrect port value: ***"
