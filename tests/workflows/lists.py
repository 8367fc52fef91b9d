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
