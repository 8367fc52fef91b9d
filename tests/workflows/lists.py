"""Answers about lists, worked out with pandas from published nights."""

import pandas as pd
import pytest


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


def assert_term_agrees(groups, nights, column, cohort):
    """Recount who of two groups was ever listed, with both given the same mix of cohorts."""
    ranked = nights[nights["rank"].notna()]
    students = ranked.groupby(["id", *cohort, column, "positive"]).flagged.any().reset_index()
    for measure, counted in ("flag_rate", students), ("reach", students[students.positive]):
        cells = counted.groupby([*cohort, column]).flagged.agg(["size", "mean"]).unstack().dropna()
        weights = cells["size"].prod(axis=1) / cells["size"].sum(axis=1)
        rates = cells["mean"].mul(weights, axis=0).sum() / weights.sum()
        assert {name: groups[name][measure]["value"] for name in groups} == pytest.approx(dict(rates))
