"""Tonight's config beside the settings that a model was fitted with."""

import pytest

from idisc_spark import IDiscError, Simulation
from idisc_spark.config.file import load_config
from idisc_spark.config.tonight import settings_for_tonight


@pytest.fixture
def tonight(tmp_path):
    """A function that gives a fitted model's settings under its config with some `--set` overrides."""
    config = tmp_path / "config.toml"
    config.write_text(Simulation().config())
    return lambda *overrides: settings_for_tonight(
        load_config(config).settings(), load_config(config, overrides)
    )


def test_what_can_simply_apply_does(tonight):
    settings = tonight(
        "events.weight=n", "students.eligible=true OR false", "modes.0.step=24h", "modes.1.name=how"
    )
    assert (settings.events.weight, settings.students.eligible) == ("n", "true OR false")
    assert settings.modes == tonight().modes


def test_next_year_may_have_other_dates_but_needs_its_cohorts(tonight):
    time = tonight("modes.0.origin=2026-09-07", "modes.0.end=course_end").time
    assert (str(time.origin), time.end) == ("2026-09-07", "course_end")
    with pytest.raises(IDiscError, match="classmates"):
        tonight("students.cohort=[]")


@pytest.mark.parametrize(
    "override",
    [
        "modes.0.periods=90",
        "modes.2.column=action",
        "timezone=Asia/Tokyo",
        "model.classmates=false",
        "key=id",
    ],
)
def test_a_contradiction_is_refused_by_name(tonight, override):
    with pytest.raises(IDiscError, match=f"The config has `{override.partition('=')[0]}`"):
        tonight(override)
