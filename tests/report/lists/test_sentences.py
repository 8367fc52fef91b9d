"""What a list says of students who are made by hand, with no Spark."""

import re
from dataclasses import replace

import numpy as np
import pytest

from idisc_spark.core.grid import Axis, Grid
from idisc_spark.core.night import score_at
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.predict.attributes import Attribute
from idisc_spark.core.predict.features import Features
from idisc_spark.core.predict.list_facts import NO_TOPIC, list_facts
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.predict.reasons import Reasons
from idisc_spark.core.predict.training import fit_horizons
from idisc_spark.core.students import AttributeColumn
from idisc_spark.report.lists.content import Departure, Night
from idisc_spark.report.lists.phrases import kind_of_events
from idisc_spark.report.lists.sentences import Facts, Risk, Sentences
from idisc_spark.report.lists.students import Standing, why_came_off
from idisc_spark.report.names import Nouns
from tests.report.lists.documents import HEADING
from tests.students import make_students

SPECIAL = ["(other)", "(missing)"]
KINDS = Axis("event", "category", ["quiz", "video", "help", *SPECIAL])
WEEKS = Axis("week", "time", list("12345678"), "week")
BASIS = Basis([np.eye(5)[:, [0]], np.eye(8)[:, [1]]], levels=[0], classes=[0])
FEATURES = Features(Grid([KINDS, WEEKS]), BASIS, [0], "log1p", "projection", [[0, 1, 2], []], [], [])
FEATURES = FEATURES.with_inputs(classmates=False)
NAN = float("nan")


def sentences(lead="", features=FEATURES, **nouns):
    return Sentences(features, Grid([KINDS, replace(WEEKS, lead=lead)]), Nouns(**nouns))


def facts(by_period, *risks, **fields):
    events = np.array(by_period, np.float32)
    usual = Facts(list(risks), 0.3, events, events, 0, 7, 7 * len(events), False, 0, False, True)
    return usual._replace(**fields)


def risk(subject, figure, direction, median, safer_share=0.4):
    subjects = [topic.subject for topic in Reasons.of(FEATURES, 8).topics]
    return Risk(subjects.index(subject), figure, direction, median, safer_share)


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        (("activity", 1, -1, 3), "1 task up to week 8; most classmates had 3 or more"),
        (("activity", 1, -1, 1), "1 task up to week 8; 40% of classmates had more"),
        (("activity", 1, -1, NAN, NAN), "1 task up to week 8"),
        (("activity", 0.004, -1, 2.999), "0.004 tasks up to week 8; most classmates had 2.99 or more"),
        (
            ("activity", 0, -1, 0, 0.02),
            "No task in weeks 1 to 8, or in the 4 weeks before; most classmates had none either",
        ),
        (
            ('"help"', 1200, 1, 2.001),
            "1,200 “help” tasks up to week 8; most classmates had 2.01 or fewer. "
            "Having more of these is a warning sign",
        ),
        (
            ('the pattern "quiz, week 2"', 0, -1, 0),
            "No “quiz” task in week 2; 40% of classmates had some",
        ),
        (
            ("last active week", 1, -1, 7),
            "No task for 7 weeks (weeks 2 to 8); most classmates had one in weeks 7 to 8",
        ),
    ],
)
def test_a_reason_can_be_said_aloud(stated, expected):
    student = facts([1, 0, 0, 0, 0, 0, 0, 0], risk(*stated))
    assert sentences("4 weeks", event="task").reasons(student) == ([expected], [])


def test_silence_is_bounded_by_the_time_that_was_counted():
    assert sentences().silence(facts([0, 0, 0])) == "No event in weeks 1 to 3"
    late = facts([0, 0, 0], joined_late=True)
    assert (
        sentences("1 week").silence(late) == "No event in weeks 1 to 3 since joining, or in the week before"
    )
    assert sentences("1 week").chart(facts([2, 0, 1], mean_by_period=np.ones(3))) == (
        "3 events up to week 3: 2 up to week 1, 1 in week 3. The course’s average is 3 in all."
    )


@pytest.mark.parametrize(
    ("axis", "positions", "expected"),
    [
        (Axis("mark", "bins", list("abcde"), edges=[40, 55, 70]), [1], " with a mark from 40 to under 55"),
        (
            Axis("age", "bins", list("abcde"), edges=[40, 55, 70]),
            [0, 2, 3, 4],
            " with an age under 40 or of 55 or more or no age",
        ),
        (Axis("level", "category", ["3", *SPECIAL]), [0, 1], " with level “3” or an uncommon level"),
        (Axis("day", "cycle", ["Friday", "weekend", "weekend"], "weekday"), [1, 2], " on weekend"),
        (
            Axis("hour", "cycle", [f"{hour:02}:00" for hour in range(24)], "hour"),
            [0, 1, 23],
            " between 00:00 and 02:00 or between 23:00 and 24:00",
        ),
    ],
)
def test_each_kind_of_mode_has_its_words(axis, positions, expected):
    masks = [np.arange(5) < 2, np.isin(np.arange(len(axis.labels)), positions)]
    assert kind_of_events(masks, Grid([KINDS, axis]), str) == ("“quiz” or “video”", expected)


@pytest.mark.parametrize(
    ("student", "then", "probability", "departure", "work"),
    [
        (facts([1, 1, 0, 0]), 21, 0.88, Departure.SILENT, "No event for 2 weeks (weeks 3 to 4)."),
        (facts([1, 1, 0, 0]), 21, 0.2, Departure.OTHER, "No event for 2 weeks (weeks 3 to 4)."),
        (facts([1, 0, 2, 1]), 14, 0.88, Departure.ACTIVE, "3 events in weeks 3 to 4."),
        (facts([1, 0, 2, 1]), 29, 0.88, Departure.OTHER, "1 event in week 4, as for the last list."),
        # The student may be hard at work in weeks that the model does not have.
        (facts([1, 0], has_outrun=True), 35, 0.88, Departure.OTHER, "No event in week 2."),
    ],
)
def test_coming_off_goes_by_what_the_student_did(student, then, probability, departure, work):
    now = Standing("scored", probability, student, 131, 1204, False, True, True, None, [], None, None)
    heading = replace(HEADING, previous=Night("", "", then))
    caveat = " Nothing after week 2 is counted." * student.has_outrun
    expected = f"{work} At {probability:.0%}, now 131st most at risk of 1,204.{caveat}"
    assert why_came_off(now, 0, heading, sentences()) == (departure, expected)


def test_with_no_time_mode_work_is_the_growth_of_the_count():
    timeless = Sentences(FEATURES, Grid([KINDS]), Nouns())
    now = Standing("scored", 0.9, facts([5]), 12, 40, False, True, True, None, [], None, None)
    assert [why_came_off(now, before, HEADING, timeless)[1].split(".")[0] for before in (3, 5)] == [
        "2 more events than for the last list",
        "No further event since the last list",
    ]


@pytest.mark.parametrize(
    ("has_end", "why"),
    [
        (True, "The course is over."),
        (False, "Is past week 2, the last that the model covers. The risk may be as high as before."),
    ],
)
def test_a_course_is_called_over_only_if_its_end_is_known(has_end, why):
    student = facts([1, 0], has_end=has_end)
    now = Standing("scored", 0.9, student, None, 40, False, False, True, None, [], None, None)
    assert why_came_off(now, 0, HEADING, sentences()) == (Departure.OTHER, why)


def test_a_holiday_is_named():
    assert sentences(cohort="module").caveats(facts([1, 0, 0], skipped=2)) == [
        "The risk leaves out 2 weeks in which the module was unusually quiet."
    ]


@pytest.fixture(scope="module")
def term():
    """Leavers do less and ask for more help. Risk rises with attempts."""
    random = np.random.default_rng(0)
    attempts = random.choice(4, 6_000, p=[0.45, 0.25, 0.15, 0.15])
    labels = (random.random(6_000) < np.array([0.3, 0.3, 0.7, 0.9])[attempts]).astype(int)
    rates = np.array([[0.6, 0.6, 0.05, 0, 0], [0.3, 0.3, 0.2, 0, 0]])[labels]
    counts = random.poisson(rates[:, :, None], (6_000, 5, 8)) * 0.5  # As from a log with weights.
    column = AttributeColumn(attempts.astype(str), attempts.astype(str), attempts.astype(float))
    students = make_students(counts, 8, label=labels, attributes=[column], part=np.arange(6_000) % 3)
    attribute = Attribute.learn("attempts", column, students.person)
    features = replace(FEATURES, attributes=[attribute]).with_inputs(classmates=True)
    return counts, students, Predictor(features, fit_horizons(features, students), None)


def stated(students, predictor, shown_grid):
    (prediction,) = score_at(students, predictor, 8, None).predictions
    reasons = Reasons.of(predictor.features, 8)
    explanation = reasons.explain(prediction.horizon, prediction.inputs, prediction.activity)
    ((_, found),) = list_facts(students, prediction.horizon, reasons, explanation, shown_grid)
    words = Sentences(predictor.features, shown_grid, Nouns(columns={"attempts": "Earlier attempts"}))
    for row, by_period in enumerate(found.by_period):
        risks = [Risk(*values) for values in zip(*(field[row] for field in found.risks), strict=True)]
        yield words.reasons(facts(by_period, *(risk for risk in risks if risk.topic != NO_TOPIC)))


def test_values_with_one_name_are_counted_together_and_stated_once(term):
    counts, students, predictor = term
    shown = Grid([replace(KINDS, labels=["study", "study", "help", *SPECIAL]), WEEKS])
    study = counts[:, :2].sum(axis=(1, 2))
    checked = 0
    for row, (reasons, _) in enumerate(stated(students, predictor, shown)):
        assert sum("“study”" in reason for reason in reasons) <= 1
        pattern = r"([\d.]+) “study” events? in weeks 1 to 8; most classmates had ([\d.]+) or more"
        for figure, usual in re.findall(pattern, " ".join(reasons)):
            assert float(figure) == study[row] < float(usual)
            assert (study[row % 3 :: 3] >= float(usual)).mean() > 0.5
            checked += 1
    assert checked > 500


def test_background_stands_apart_and_never_points_against_its_evidence(term):
    _, students, predictor = term
    said = list(stated(students, predictor, predictor.grid))
    assert not any("attempts" in reason for reasons, _ in said for reason in reasons)
    assert {fact for _, background in said for fact in background} == {
        f"Earlier attempts: {number}, which is higher than for most classmates" for number in (2, 3)
    }


def test_a_first_attempt_is_no_risk_although_a_head_counts_it_as_one(term):
    """A head can do that to correct its other inputs. Here its curve for the attempts is turned over."""
    _, students, predictor = term
    horizon = predictor.horizons[-1]
    head = horizon.heads["model"]
    is_of_attempts = np.isin(head.inputs, predictor.features.columns("number"))
    turned = replace(head, slopes=np.where(is_of_attempts, -head.slopes, head.slopes))
    horizons = [*predictor.horizons[:-1], replace(horizon, heads={"model": turned})]
    predictor = replace(predictor, horizons=horizons)
    assert not any(background for _, background in stated(students, predictor, predictor.grid))

    (prediction,) = score_at(students, predictor, 8, None).predictions
    reasons = Reasons.of(predictor.features, 8)
    explanation = reasons.explain(prediction.horizon, prediction.inputs, prediction.activity)
    topic = [topic.subject for topic in reasons.topics].index("attempts")
    is_first = students.attributes[0].number == 0
    assert (explanation.contributions[is_first, topic] > 0.1).all()
    names = {reasons.names[wording] for wording in explanation.wordings[is_first, topic]}
    assert names == {"attempts, as a correction to other reasons"}


@pytest.mark.parametrize(("people", "are_compared"), [(6, True), (5, False)])
def test_a_figure_of_classmates_needs_five_other_people(term, people, are_compared):
    _, students, predictor = term
    few = replace(students.take(np.arange(0, 90, 3)), likely_person=np.arange(30) % people)
    reasons = [reason for reasons, _ in stated(few, predictor, predictor.grid) for reason in reasons]
    assert {"classmates" in reason for reason in reasons} == {are_compared}
