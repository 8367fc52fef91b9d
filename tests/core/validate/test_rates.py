import numpy as np
import pytest

from idisc_spark.core.validate import cohorts
from idisc_spark.core.validate.facts import plain_facts
from idisc_spark.core.validate.rates import IDLE, LITTLE, MUCH, Rate, Sides, sign_or_share
from idisc_spark.core.validate.roster import Roster


def roster_of(labels, courses=None, people=None):
    courses = np.zeros(len(labels), int) if courses is None else courses
    people = np.arange(len(labels)) if people is None else people
    return Roster(labels.astype(int), people, courses, courses, [f"c{n}" for n in range(courses.max() + 1)])


def split(events, roster):
    everyone = np.ones(len(roster), bool)
    rates = Sides.of(np.asarray(events, float), roster, everyone, everyone).overall(roster)
    sides = rates.rate_of(MUCH), rates.rate_of(LITTLE)
    return sides if all(sides) else None


def test_those_who_did_nothing_and_those_who_had_left_are_not_among_the_others():
    # Low marks, other marks, nothing handed in, and gone: 100 students each.
    kind = np.arange(400) // 100
    roster = roster_of(np.arange(400) % 100 < np.array([55, 28, 72, 100])[kind])
    rates = Sides.of((kind == 0) * 1.0, roster, is_enrolled=kind < 3, is_active=kind < 2).overall(roster)
    sides = [rates.rate_of(side) for side in (MUCH, LITTLE, IDLE)]
    assert [side.rate for side in sides] == pytest.approx([0.55, 0.28, 0.72])
    assert [side.students for side in sides] == [100] * 3


def test_a_side_of_one_person_with_many_enrolments_has_no_rate():
    people = np.where(np.arange(40) < 10, 0, np.arange(40))
    assert split([1] * 10 + [0] * 30, roster_of(np.arange(40) % 2, people=people)) is None


@pytest.mark.parametrize(
    ("events", "much"), [([0] * 30 + [1] * 10, 10), ([0] * 10 + [1] * 30, 30), ([*range(39), 10**9], 20)]
)
def test_ties_stay_together_and_a_bot_moves_nothing(events, much):
    sides = split(events, roster_of(np.arange(40) % 2))
    assert [side.students for side in sides] == [much, 40 - much]


@pytest.mark.parametrize("events", [[1] * 40, [0] * 36 + [1] * 4])
def test_a_side_of_under_five_people_has_no_rate(events):
    assert split(events, roster_of(np.arange(40) % 2)) is None


def test_a_hard_course_with_much_to_do_makes_neither_a_sign_nor_a_fact():
    rng = np.random.default_rng(0)
    courses = np.arange(20_000) % 2
    roster = roster_of(rng.random(20_000) < np.array([0.1, 0.8])[courses], courses)
    events = rng.poisson(np.array([0.3, 6])[courses]).astype(float)
    everyone = np.ones(20_000, bool)
    assert sign_or_share(1, split(events, roster)) == "matter of share"
    assert plain_facts(events, roster, everyone) == []
    pooled = roster_of(roster.labels)
    assert sign_or_share(1, split(events, pooled)) == "sign"
    assert [fact.kind for fact in plain_facts(events, pooled, everyone)] == ["idle", "events"]


@pytest.mark.parametrize("enrolments", [1, 4])
def test_a_rates_interval_covers_the_truth_even_if_people_enrol_often(enrolments):
    rng = np.random.default_rng(0)
    people = np.arange(600) // enrolments
    covered = []
    for _ in range(300):
        busy = (rng.random(600) < 0.3)[people]
        labels = rng.random(600)[people] < np.where(busy, 0.2, 0.5)
        much, little = split(busy, roster_of(labels, np.arange(600) % 3, people))
        covered += [much.low < 0.2 < much.high, little.low < 0.5 < little.high]
    assert 0.92 < np.mean(covered) < 0.98


def test_a_gap_that_is_clear_but_slight_is_no_sign():
    def rates(*values):
        return tuple(Rate(10**6, 1, value, value - 0.001, value + 0.001) for value in values)

    assert sign_or_share(1, rates(0.51, 0.50)) == "matter of share"
    assert sign_or_share(1, rates(0.60, 0.50)) == sign_or_share(0, rates(0.50, 0.60)) == "sign"
    assert sign_or_share(0, rates(0.60, 0.50)) == "matter of share"


def test_thousands_of_cohorts_are_all_tallied_and_the_largest_listed():
    rng = np.random.default_rng(0)
    courses = np.append(np.arange(120_000) // 60, np.full(100, 1_999))
    roster = roster_of(np.arange(len(courses)) % 2, courses)
    totals = rng.gamma(4, size=len(courses))
    # The first pattern has a lift of 2, the second of 1, and nobody has events in the third's named cells.
    means = np.where(roster.labels[:, None], [0.4, 0.2, 0.2], 0.2)
    amounts = totals[:, None] * means * rng.gamma(4, 1 / 4, means.shape)
    named = amounts * [1, 1, 0]
    rates = [Sides.of(events, roster, totals > 0, totals > 0).by_cohort(roster) for events in named.T]
    listed, tallies, (doubled, even, uncounted) = cohorts.figures_by_cohort(
        amounts, totals, named, rates, roster, np.ones(3, int)
    )
    assert [tally.compared for tally in tallies] == [2_000, 2_000, 0]
    assert tallies[0].towards[1] > 1_950
    assert 0.03 < sum(tallies[1].clearly_towards) / 2_000 < 0.08
    assert len(listed) == cohorts.MAX_LISTED_COHORTS
    assert (listed[-1].name, listed[-1].students) == ("c1999", 160)
    assert (doubled.compared, doubled.clearly_below, uncounted.compared) == (2_000, 0, 0)
    assert doubled.clearly_above > 1_900
    assert 0.03 < (even.clearly_above + even.clearly_below) / 2_000 < 0.07
    assert 0.92 < np.mean([cohort.lifts[0][1] < 2 < cohort.lifts[0][2] for cohort in listed]) < 0.98
