"""Every row is accounted for, and a log that would give wrong scores is refused."""

import random
import tracemalloc
from collections import Counter

import pytest

from idisc_spark import Category, Time
from idisc_spark.cli import main
from idisc_spark.config.sources import Source
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.read import read_source
from tests.io.sources import term
from tests.io.sources.term import AS_OF, LOG, ROSTER

MALFORMED, BAD_TIME, BAD_WEIGHT = "malformed line", "bad time in `time`", "bad weight in `minutes`"


def random_line(rng):
    """A line with any number of faults, and the first one's name."""
    student, time, kind = rng.choice(LOG)
    cells = {"id": student, "time": time, "kind": rng.choice([kind, ""]), "minutes": rng.choice(["0", "2.5"])}
    faults = [
        (MALFORMED, "minutes", ["1,and,more"]),
        ("no key", "id", ["", " "]),
        (BAD_TIME, "time", ["", "noon", "2025-11-31 10:00:00"]),
        (BAD_WEIGHT, "minutes", ["-1", "NaN", "Infinity", "1e999", ""]),
        ("not on the roster", "id", ["999", "0100"]),
        ("outside the window", "time", ["2025-09-21 23:59:59", "2025-11-10 00:00:00"]),
    ]
    fate = "used"
    for name, column, values in reversed(faults):
        if rng.random() < 0.15:
            cells[column], fate = rng.choice(values), name
    line = ",".join(cells.values())
    return (line, fate) if line.strip(", ") else random_line(rng)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(1, 10))])
def test_rows_read_equal_the_sum_of_the_parts(spark, tmp_path, seed):
    rng = random.Random(seed)
    lines, fates = zip(*(random_line(rng) for _ in range(rng.randrange(500, 3_000))), strict=True)
    (tmp_path / "log.csv").write_text("\n".join(["id,time,kind,minutes", *lines]))
    events = read_source(spark, Source(path=str(tmp_path / "log.csv")), "events")
    estimator = term.idisc(weight="minutes", max_unreadable=1)
    rows = term.study(estimator, events, term.frames(spark)[1]).rows
    parts = {
        "used": rows.used,
        "outside the window": rows.outside_window,
        "no key": rows.no_key,
        "not on the roster": rows.not_on_roster,
        **rows.unreadable,
    }
    assert parts == Counter(fates)
    assert rows.read == sum(parts.values()) == len(lines)
    assert set(rows.samples[BAD_TIME]) == {"", "noon", "2025-11-31 10:00:00"}


def test_over_one_percent_unreadable_writes_nothing(spark, tmp_path, capsys):
    term.write_csv(tmp_path / "log.csv", ["id", "time", "kind"], [*LOG, *[("100", "noon", "quiz")] * 4])
    term.write_csv(tmp_path / "roster.csv", ["id", "start", "result"], ROSTER)
    (tmp_path / "config.toml").write_text(
        """
        key = "id"
        events.path = "log.csv"
        students = { path = "roster.csv", label = "result", positive = "Fail" }
        modes = [
            { kind = "time", column = "time", origin = "start", step = "1d", periods = 21 },
            { kind = "category", column = "kind" },
        ]
        """
    )
    assert (
        main(["fit", str(tmp_path / "config.toml"), "--model", str(tmp_path / "model"), "--as-of", AS_OF])
        == 2
    )
    message = capsys.readouterr().err
    assert "4 of 324 event rows (1.2%) cannot be read" in message
    assert "'noon'" in message
    assert not (tmp_path / "model").exists()


def relabelled(*labels):
    return [(student, start, labels[i % len(labels)]) for i, (student, start, _) in enumerate(ROSTER)]


REFUSALS = {
    "no match": (
        [(f"u{student}", *rest) for student, *rest in LOG],
        ROSTER,
        r"No event matches the roster on id: the events have 'u1\d\d' and the roster has '1\d\d'",
    ),
    "none in the window": (
        [(student, "2024-01-05", kind) for student, _, kind in LOG],
        ROSTER,
        "one is at 2024-01-05, where its student's window is 2025-10-20 to 2025-11-10",
    ),
    "twice on the roster": (
        LOG,
        [*ROSTER, ("100", "2025-10-20", "Fail")],
        "id = 100 is on the roster more than once",
    ),
    "one class": (LOG, relabelled("Fail"), r"No student is in the negative class.*Fail \(40\)"),
    "no positive": (
        LOG,
        relabelled("Pass", "F"),
        r"`students.positive` matches no student.*F \(20\), Pass \(20\)",
    ),
    "several other labels": (
        LOG,
        relabelled("Fail", "Pass", "In progress", "?"),
        r"\? \(10\), Fail \(10\), In progress \(10\), Pass \(10\).*`students.negative`",
    ),
    "a class with no events": (
        [row for row in LOG if not term.STUDENTS[row[0]]],
        ROSTER,
        r"(?s)No student of the positive class has an event.*negative class: Pass.*positive class: Fail",
    ),
}


@pytest.mark.parametrize("fault", REFUSALS)
def test_a_fit_is_refused(spark, fault):
    log, roster, message = REFUSALS[fault]
    with pytest.raises(IDiscError, match=message):
        term.idisc().fit(*term.frames(spark, log, roster), as_of=AS_OF)


def test_identical_rows_count_once_and_each_label_is_shown_with_its_class(spark):
    roster = relabelled("Pass", "Fail", "fail", "In progress")
    studied = term.study(term.idisc(negative="Pass"), *term.frames(spark, roster=roster * 2))
    assert studied.rows.read == len(LOG)
    assert [line.strip() for line in str(studied.students).splitlines()[:4]] == [
        "Students on the roster: 40",
        "10  negative class: Pass",
        "20  positive class: Fail",
        "10  left out, unlabelled: In progress",
    ]


def failing_frames(spark):
    """Frames on which any job fails."""
    return (frame.where("raise_error('a job ran: ' || id) IS NULL") for frame in term.frames(spark))


def test_a_missing_column_is_refused_before_any_job(spark):
    modes = [Time("time", origin="start", step="1d", periods=21), Category("knid")]
    with pytest.raises(IDiscError, match=r"`knid`, which is not a column.*The nearest is `kind`"):
        term.idisc(modes=modes).fit(*failing_frames(spark))


def test_too_many_cells_are_refused_before_any_job(spark):
    modes = [
        Time("time", origin="start", step="1h", periods=2_000),
        Category("kind", values=list(range(3_000))),
    ]
    with pytest.raises(IDiscError, match=r"6,004,000 cells.*The largest is kind: lower its `max_values`"):
        term.idisc(modes=modes).fit(*failing_frames(spark))


def test_a_log_of_unseen_values_is_refused(spark):
    model = term.idisc().fit(*term.frames(spark), as_of=AS_OF)
    other = [(student, time, kind if kind == "quiz" else f"mod_{kind}") for student, time, kind in LOG]
    with pytest.raises(IDiscError, match=r"does not fit this log.*mode kind.*'mod_video'"):
        model.check(*term.frames(spark, other), as_of=AS_OF)


@pytest.mark.heavy
def test_a_million_urls_never_reach_the_driver(spark):
    events = spark.range(1_000_000).selectExpr(
        "100 + id % 40 AS id",
        "date_add(DATE '2025-10-20', int(id % 21)) AS time",
        "'/page/' || (id div 5) AS kind",
    )
    students = term.frames(spark)[1]
    term.idisc().fit(events.limit(1_000), students, as_of=AS_OF)  # So that imports are not measured.
    tracemalloc.start()
    model = term.idisc().fit(events, students, as_of=AS_OF)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(model.axes[1].labels) == 50 + 2
    assert peak < 30e6  # The URLs alone would take 60 MB.
