import io
import re
import subprocess
import sys
import time

import pytest

from idisc_spark.cli.terminal import showing_progress
from idisc_spark.progress import logger, stage
from idisc_spark.report.terminal import table
from tests.report.models import fitted


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def wait_for(self, text):
        deadline = time.monotonic() + 30
        while text not in self.getvalue():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def screen(self):
        """The lines left in view, with times removed. It knows the codes for "up" and "erase line"."""
        lines, row = [""], 0
        for piece in re.split(r"(\n|\r|\x1b\[[\d;?]*[A-Za-z])", self.getvalue()):
            if piece == "\n":
                row += 1
                if row == len(lines):
                    lines.append("")
            elif piece == "\x1b[1A":
                row -= 1
            elif piece == "\x1b[2K":
                lines[row] = ""
            elif not piece.startswith(("\r", "\x1b")):
                lines[row] += piece
        return re.sub(r": [\d.]+ s", "", "\n".join(lines)).rstrip().splitlines()


def attach_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    return terminal


def test_a_log_gets_one_plain_line_a_stage(capsys):
    with showing_progress(), stage("Scoring"):
        logger.warning("The feed is late")
    assert re.fullmatch(r"The feed is late\nScoring: \d+\.\d s\n", capsys.readouterr().err)


def test_a_terminal_shows_the_running_stage_and_keeps_only_finished_ones(capsys, monkeypatch):
    terminal = attach_terminal(monkeypatch)
    with showing_progress(), stage("Fit"):
        with stage("Reading [/red]"):
            terminal.wait_for(" Reading [/red] ")
        logger.warning("The feed is late")
        print("a result")
    assert terminal.screen() == ["Reading [/red]", "The feed is late", "Fit"]
    assert capsys.readouterr().out == "a result\n"


def test_a_failed_stage_leaves_a_clean_line_for_the_error(monkeypatch):
    terminal = attach_terminal(monkeypatch)

    def fail():
        with showing_progress(), stage("Scoring"):
            terminal.wait_for("Scoring")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert terminal.screen() == []


def test_a_table_lines_up_wide_letters_and_keeps_users_text_as_text():
    rows = [["name", "count"], ["观看视频", "1"], ["[/b] :smile:", "2"], ["  a\x1b[2J\nb", "3"]]
    assert table(rows).splitlines() == [
        "  name          count",
        "  观看视频      1",
        "  [/b] :smile:  2",
        "    a [2J b     3",
    ]


def test_a_table_wraps_in_a_terminal_and_never_in_a_pipe(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [["id", "text"], ["7", "word " * 100 + "x" * 90]]
    assert table(rows).splitlines()[1] == f"  7   {rows[1][1]}"
    monkeypatch.setattr(sys, "stdout", Terminal())
    assert max(map(len, table(rows).splitlines())) <= 40
    assert "".join(table(rows).split()) == "idtext7" + "word" * 100 + "x" * 90
    crowded = [["a b " * 9, "c d"]]
    assert table(crowded) == f"  {crowded[0][0]}  c d"


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import idisc_spark.cli", {"numpy", "matplotlib", "jinja2", "pyspark", "rich"}),
        (
            "import idisc_spark; idisc_spark.IDiscModel.load(sys.argv[1])._repr_html_()",
            {"matplotlib", "pyspark"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_used(code, unwanted, tmp_path):
    fitted("plain").save(tmp_path)
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)", tmp_path]
    assert not unwanted & set(subprocess.check_output(command, text=True).split())
