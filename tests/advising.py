"""The rules of a night's lists, written plainly in pandas, and a term of calls that needs no Spark."""

import hashlib
from dataclasses import replace
from datetime import timedelta
from math import ceil

import numpy as np
import pandas as pd
import pytest


def in_control(person, share, seed=0):
    """The draw as docs/term.md describes it, for a person of one column."""
    return int(hashlib.sha256(f"{seed}:{person}".encode()).hexdigest()[:15], 16) % 10**6 < share * 10**6


def listed(night, top, per=()):
    """Walk down each list. `night` has `id`, `person`, `probability`, `paused` and `control`.

    Returns the rows that compete, with `rank`, `flagged` and `reached_cut`.
    """
    people = night.sort_values(["probability", "id"], ascending=[False, True]).drop_duplicates("person")
    lists = []
    for _, group in people.groupby(list(per)) if per else [(None, people)]:
        length = top if isinstance(top, int) else ceil(len(group) * int(top.rstrip("%")) / 100)
        ranks, reached, ahead = [], [], 0
        for paused, control in zip(group.paused, group.control, strict=True):
            reached.append(not paused and ahead < length)
            ahead += not (paused or control)
            ranks.append(np.nan if paused or control else ahead)
        lists.append(group.assign(rank=ranks, flagged=np.array(ranks) <= length, reached_cut=reached))
    return pd.concat(lists)


def play_term(term, nights, top, share, called_part=1.0):
    """List the least active on each of the `nights`, and call some, who may answer as `term` says.

    Advisors who call only a part of their list choose the most promising, which they know better than the
    list does: those who are not going to withdraw come first. Returns each person who reached the cut, with
    `control`, `called`, `dropout`, and `dropout_uncalled` for a term with no calls.
    """
    uncalled = term.tables()[1].to_pandas()
    control = np.array([in_control(person, share, term.seed) for person in uncalled.person_id])
    calls, last_call, crossings = {}, np.full(len(uncalled), -np.inf), []
    for day in nights:
        tonight = term.start + timedelta(days=day)
        events, roster = replace(term, calls=calls).tables()
        now = np.datetime64(tonight)
        activity = np.bincount(
            events["enrolment_id"].to_numpy(), events["time"].to_numpy() < now, len(uncalled)
        )
        night = pd.DataFrame(
            {
                "id": uncalled.enrolment_id,
                "person": uncalled.person_id,
                "probability": 1 / (1 + activity),
                "paused": day - last_call[uncalled.person_id] <= 14,
                "control": control,
                "promise": uncalled.withdrew.isna() + np.random.default_rng(day).random(len(uncalled)),
            }
        )
        has_left = roster["withdrew"].to_numpy(zero_copy_only=False) <= now
        ranked = listed(night[~has_left], top)
        crossings.append(ranked[ranked.reached_cut])
        chosen = ranked[ranked.flagged].nlargest(round(top * called_part), "promise").person
        last_call[chosen] = day
        calls = dict.fromkeys(chosen, tonight) | calls
    people = pd.concat(crossings).drop_duplicates("person")
    dropout = replace(term, calls=calls).tables()[1]["dropout"].to_numpy()
    return people.assign(
        called=people.person.isin(calls),
        dropout=dropout[people.id],
        dropout_uncalled=uncalled.dropout.to_numpy()[people.id],
    )


def impact_of(nights):
    """Recount `impact` from stored `nights`, which have `id`, `person`, `night` and `positive`."""
    crossings = nights[nights.reached_cut].sort_values(["night", "probability"], ascending=[True, False])
    first = crossings.drop_duplicates("person").dropna(subset="positive")
    groups = {"listed": first[~first.control], "control": first[first.control]}
    return {name: {"people": len(group), "rate": group.positive.mean()} for name, group in groups.items()}


def figures_of(rows, unit):
    """Recount a slice of `evaluate --scores`. `rows` have `positive` and `periods_to_exit`."""
    rows = rows[rows["rank"].notna()]
    rows = rows.assign(lead=rows.periods_to_exit.where(rows.flagged & (rows.periods_to_exit > 0)))
    units = rows.groupby(unit)[["flagged", "positive", "lead", "periods_to_exit"]].max()
    units.loc[units.flagged, "positive"] = rows[rows.flagged].groupby(unit).positive.max()
    return {
        "ranked": len(units),
        "flagged": units.flagged.sum(),
        "unknown": units.positive.isna().sum(),
        "base_rate": units.positive.mean(),
        "precision": units.positive[units.flagged].mean(),
        "reach": units.flagged[units.positive == 1].mean(),
        "leavers": units.periods_to_exit.count(),
        "flagged_before_exit": units.lead.count(),
        "median_periods": units.lead.median() if units.lead.count() >= 5 else None,
    }


def assert_figures_agree(figures, rows, unit):
    expected = figures_of(rows, unit)
    given = figures | figures["lead"]
    given = {name: given[name] for name in expected}
    assert given == pytest.approx(expected, abs=1e-9), (given, expected)
