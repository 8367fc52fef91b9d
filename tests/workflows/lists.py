"""Answers about lists, worked out with pandas from published nights and raw rows."""

import re

import numpy as np
import pandas as pd
import pytest

REASONS = ["reason 1", "reason 2", "reason 3"]


def published(folder, as_of):
    return pd.read_parquet(folder / f"as_of={as_of}").drop(columns=["embedding", "reasons"])


def judged(night):
    """`night` has `positive`, which is NaN where the outcome is not known."""
    ranked = night[night["rank"].notna()]
    listed = ranked[ranked.flagged]
    figures = {
        "flagged": len(listed),
        "precision": listed.positive.mean(),
        "reach": listed.positive.sum() / ranked.positive.sum(),
        "base_rate": ranked.positive.mean(),
    }
    return pytest.approx(figures, abs=1e-12)


def assert_groups_agree(groups, night, column):
    known = night[night["rank"].notna() & night.positive.notna()]
    assert set(groups) == set(known[column])
    for value, group in known.groupby(column):
        expected = {
            "students": len(group),
            "flag_rate": group.flagged.mean(),
            "reach": group.flagged[group.positive == 1].mean(),
            "mean_probability": group.probability.mean(),
            "rate": group.positive.mean(),
        }
        assert {name: groups[value][name] for name in expected} == pytest.approx(expected, abs=1e-9)


def assert_facts_are_true(listed, scored, events, unit):
    """All three have `id`. `scored` has `cohort` and `horizon`, and `events` a `period` counted from 1."""
    scored = scored.set_index("id")
    events = events.join(scored.horizon, on="id", how="inner")
    events = events[events.period.between(1, events.horizon)]
    figures = {}

    def figure(subject):
        if subject == "last active":
            return scored.horizon + 1 - events.groupby("id").period.max()
        chosen = events if subject == "so far" else events[_described(subject.strip('"'), events, unit)]
        return chosen.groupby("id").size().reindex(scored.index, fill_value=0)

    stated = listed.melt("id", REASONS).dropna()
    for student, fact in zip(stated.id, stated.value, strict=True):
        parts = re.fullmatch(
            rf'(?:(?P<named>".+"): |last active )?(?P<n>[\d,]+) (?:events?|{unit}s? ago)(?P<all> so far)?'
            r"(?:; classmates (?P<mean>.+))?",
            fact,
        )
        subject = parts["named"] or ("so far" if parts["all"] else "last active")
        if subject not in figures:
            alike = (amounts := figure(subject)).groupby([scored.cohort, scored.horizon])
            figures[subject] = amounts, alike.transform("mean").where(alike.transform("count") >= 5)
        amount, mean = (series[student] for series in figures[subject])
        assert int(parts["n"].replace(",", "")) == amount, fact
        if np.isnan(mean):
            assert parts["mean"] is None, fact
        else:
            shown = float(parts["mean"].replace(",", "").replace("under 0.1", "0"))
            assert abs(shown - mean) <= (0.5 if mean >= 10 else 0.05) + 1e-9, fact
    return stated


def _described(words, events, unit):
    """The events that some words name, such as "access and video, days 9 to 10 and 15, source browser"."""
    chosen = pd.Series(True, events.index)
    lead, *others = re.split(rf"(?:^|, )(?={unit}s? \d|source |score |throughout)", words)
    if lead:
        chosen &= events.kind.isin(re.split(", | and ", lead))
    for name, _, rest in (phrase.partition(" ") for phrase in others):
        values = re.split(", | and ", rest)
        if name == "source":
            chosen &= events.source.isin(values)
        elif name == "score":
            chosen &= np.any([_scored(value, events.score) for value in values], axis=0)
        elif name != "throughout":
            spans = [list(map(int, value.split(" to "))) for value in values]
            chosen &= np.any([events.period.between(span[0], span[-1]) for span in spans], axis=0)
    return chosen


def _scored(words, scores):
    low, high = re.match(r"\d+", words), re.search(r"under (\d+)", words)
    if words == "(missing)":
        return scores.isna()
    return (scores >= (int(low[0]) if low else 0)) & (scores < (int(high[1]) if high else np.inf))
