"""The comparison with a control group, against published figures and planted effects."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from idisc_spark import Simulation
from idisc_spark.core.validate.impact import compare_groups
from tests.advising import play_term

TERM = Simulation(
    students=1_600,
    events_per_student=24,
    courses=1,
    days=[84],
    dropout_rates=[0.45],
    leaving=0.4,
    enrolments_per_person=2,
)
NIGHTS, TOP = (21, 42, 63), 100


def compared(people, positives):
    return compare_groups(np.atleast_2d(people), np.atleast_2d(positives))


def compared_by(people, column):
    groups = people.groupby(column).dropout
    return compared(groups.size().to_numpy(), groups.sum().to_numpy())


def test_the_interval_is_newcombes():
    """The first and the fourth examples of Newcombe (1998), Statistics in Medicine 17, method 10."""
    assert compared([70, 80], [56, 48])["interval"] == pytest.approx([0.0524, 0.3339], abs=1e-4)
    assert compared([56, 29], [5, 0])["interval"] == pytest.approx([-0.0381, 0.1926], abs=1e-4)


@pytest.mark.parametrize(("rate", "people"), [(0.6, (800, 200)), (0.95, (400, 100)), (0.3, (150, 150))])
def test_four_terms_in_five_show_the_smallest_effect(rate, people):
    fall = compared(people, np.multiply(people, rate))["smallest_effect"]
    terms = np.random.default_rng(0).binomial(people, [rate - fall, rate], (400, 2))
    assert np.mean([compared(people, term)["interval"][1] < 0 for term in terms]) == pytest.approx(
        0.8, abs=0.06
    )


def test_a_share_that_changed_makes_no_effect():
    """Half were held back while only the riskiest crossed, and a tenth later. Pooling gives -19 points."""
    impact = compared([[200, 200], [900, 100]], [[180, 180], [450, 50]])
    assert impact["difference"] == pytest.approx(0)
    assert (impact["listed"]["people"], impact["control"]["people"]) == (1_100, 300)


def test_no_rate_is_of_fewer_than_five_people():
    impact = compared([50, 4], [30, 3])
    assert [impact["listed"]["rate"], impact["control"]["rate"], impact["difference"]] == [None] * 3
    assert compared([3, 0], [1, 0])["listed"] == {"people": 3, "rate": None}


def test_a_call_changes_nothing_before_its_day_or_for_anyone_else():
    day = TERM.start + timedelta(days=30)
    events, roster = (table.to_pandas() for table in TERM.tables())
    called = replace(TERM, calls=dict.fromkeys(range(400), day), persuaded=0.5)
    later_events, later_roster = (table.to_pandas() for table in called.tables())

    kept = roster.dropout != later_roster.dropout
    could_be = (
        (roster.person_id < 400)
        & (roster.dropout == 1)
        & ~(roster.withdrew.dropna() <= day).reindex(roster.index, fill_value=False)
    )
    assert not (kept & ~could_be).any()
    assert kept[could_be].mean() == pytest.approx(0.5, abs=0.07)
    assert later_roster[~kept].equals(roster[~kept])
    assert later_roster.withdrew[kept].isna().all()

    def untouched(log):
        return log[(log.time.dt.date < day) | ~log.enrolment_id.isin(roster.enrolment_id[kept])]

    assert untouched(later_events).reset_index(drop=True).equals(untouched(events).reset_index(drop=True))
    assert len(later_events) > len(events)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("persuaded", "called_part", "effect"), [(0, 1, 0), (0, 0.5, 0), (0.242, 1, -0.1), (0.43, 0.5, -0.1)]
)
def test_the_interval_covers_the_planted_effect(persuaded, called_part, effect):
    terms = [
        play_term(replace(TERM, persuaded=persuaded, seed=seed), NIGHTS, TOP, 0.2, called_part)
        for seed in range(200)
    ]
    on_the_listed = [(term.dropout - term.dropout_uncalled)[~term.control].mean() for term in terms]
    assert np.mean(on_the_listed) == pytest.approx(effect, abs=0.004)

    low, high = np.transpose([compared_by(term, "control")["interval"] for term in terms])
    coverage = np.mean((low <= effect) & (effect <= high))
    print(f"Effect {np.mean(on_the_listed):.3f}, {called_part:.0%} called: covered in {coverage:.1%}")
    assert 0.92 <= coverage <= 0.98

    if called_part < 1 and not persuaded:  # The comparison that the control group replaces.
        gaps = [compared_by(term[~term.control], "called")["difference"] for term in terms]
        assert np.mean(gaps) > 0.2
