"""Fits that are refused, and what a saved model may hold."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from idisc_spark import Category, IDiscError, IDiscModel
from idisc_spark.config.privacy import WITHHELD_SQL
from idisc_spark.core.student_tensors import cut
from idisc_spark.core.validate.leakage import find_silent_class
from idisc_spark.workflows.evaluate import cross_validate
from idisc_spark.workflows.fit import fit_record
from idisc_spark.workflows.refusals import OutcomeInWindowError, refuse_ids_in_modes

from .models import PLAIN, fitted, study_of
from .terms import DAYS, term, with_changed_sample


def silenced(study, label, last_days):
    """The class has no event after `last_days`, which is one day for all or one for each student."""
    horizons = np.where(study.sample.label == label, last_days, DAYS)
    return with_changed_sample(study, counts=cut(study.sample.counts, study.grid, horizons))


def silence_in(study):
    return find_silent_class(study.sums, study.labelled, study.grid)


@pytest.mark.parametrize("run", [fit_record, lambda study: cross_validate(study, [])])
def test_a_window_that_holds_its_outcome_is_refused_with_the_period_and_the_setting(run):
    study = silenced(term(students=600), 1, 10)
    dropouts = study.sample.label.sum()
    message = f"from day 11 on, none of the {dropouts} students with “dropout = 1”.*`periods` to 10 or less"
    with pytest.raises(OutcomeInWindowError, match=message) as refusal:
        run(study)
    assert refusal.value.periods == 10


def test_a_class_with_no_event_at_all_is_pointed_to_the_key():
    with pytest.raises(IDiscError, match=r"has any event.*under the same `key`"):
        fit_record(silenced(term(students=600), 1, 0))


@pytest.mark.parametrize("label", [0, 1])
def test_either_class_can_be_silent_and_may_fade_first(label):
    study = term(students=600)
    last_days = np.random.default_rng(0).integers(1, 11, 600)
    assert silence_in(silenced(study, label, last_days))[:2] == (label, 10)


def test_an_exit_accounts_for_a_silence_only_if_it_comes_in_time():
    study = silenced(term(students=600), 1, 8)
    is_dropout = study.sample.label == 1
    assert silence_in(with_changed_sample(study, periods_enrolled=np.where(is_dropout, 8, DAYS))) is None
    assert silence_in(with_changed_sample(study, periods_enrolled=np.where(is_dropout, 13, DAYS)))


def test_a_course_that_ends_early_is_no_silence():
    """All the dropouts happen to be in the short course."""
    study = term(students=600, dropout_rates=[0.5, 0], courses=2)
    days = np.where(study.sample.stratum == 0, 8, DAYS)
    counts = cut(study.sample.counts, study.grid, days)
    assert silence_in(with_changed_sample(study, counts=counts, periods=days, periods_enrolled=days)) is None


@pytest.mark.parametrize("students", [30, 100, 400])
@pytest.mark.parametrize(
    "simulated", [{"events_per_student": 10}, {"leaving": 0.8}, {"leaving": 1, "exits": True}]
)
def test_no_ordinary_term_is_refused(students, simulated):
    assert not any(silence_in(term(students=students, seed=seed, **simulated)) for seed in range(8))


def test_a_class_of_a_few_people_is_not_described(tmp_path):
    study = study_of(PLAIN)
    people = np.where(study.sample.label == 1, np.arange(400) % 8, np.arange(400))
    IDiscModel(fit_record(with_changed_sample(study, likely_person=people))).save(tmp_path)
    model = IDiscModel.load(tmp_path)
    assert model.record.activity_maps == model.record.facts == []
    assert not model.patterns.filter(regex="share_|activity_|rate_").any().any()
    assert "One class has fewer than 5 people" in repr(model)
    assert "One class has fewer than 5 people" in model._repr_html_()
    with pytest.raises(IDiscError, match="no findings and no report"):
        model.report(tmp_path)


@pytest.mark.parametrize(
    "sql",
    [
        "id NOT IN (417, 3)",
        "contact <> 'a417@b.org'",
        'ID != "S417"',
        "active -- not S417",
        "`Last Name` <> 'O\\'417'",
        "matric <> 20417",
        "matric NOT IN (417)",
        "matric IN (417, 418)",
        "paid OR matric = 417",
        "NOT (kennung = 'jsmith' AND paid)",
        "kennung <> r'jsmith'",
        "kennung NOT LIKE 'jsmith%'",
        "NOT array_contains(array(417), matric)",
        "find_in_set(matric, '417,9') < 1",
        "CASE matric WHEN 417 THEN 0 ELSE 1 END > 0",
        "surname = 'jsmith'",
        "id > 417",
        "matric <> 417 (",
    ],
)
def test_a_saved_model_keeps_no_id_from_eligible(sql, tmp_path):
    model = fitted("plain").adjusted(eligible=sql)
    model.save(tmp_path)
    assert not re.search(
        "417|jsmith", json.dumps(json.loads((tmp_path / "model.json").read_text())["settings"])
    )
    assert model.settings.students.eligible == sql
    loaded = IDiscModel.load(tmp_path)
    assert loaded.settings.students.eligible == WITHHELD_SQL
    assert loaded.adjusted(eligible=sql).model_id == loaded.model_id == model.model_id


@pytest.mark.parametrize(
    "sql",
    [
        "`call 1` IS NULL AND NOT week2_done AND mail IS NOT NULL",
        "status = 'active' AND year = 2014 AND paid = 1 AND no_contact = 0",
        "called < date_sub(current_date(), 14) OR called < '2025-09-01'",
        "contacted_on IS NULL",
        "fees < 10000 OR credits BETWEEN 30 AND 120",
        "number_of_calls < 3 AND coalesce(fees, 0) <= 99.5",
        "called + INTERVAL 14 DAYS < current_date() AND note <> ''",
    ],
)
def test_a_condition_that_names_nobody_is_kept(sql, tmp_path):
    fitted("plain").adjusted(eligible=sql).save(tmp_path)
    assert IDiscModel.load(tmp_path).settings.students.eligible == sql


@pytest.mark.parametrize(
    ("sql", "is_withheld"), [("matric NOT IN (417)", True), ("course NOT IN ('AAA', 'B417')", False)]
)
def test_the_fit_says_if_it_will_not_keep_eligible(sql, is_withheld, caplog):
    record = fit_record(study_of(PLAIN, eligible=sql, cohort="course"))
    assert ("the saved model will not keep it" in caplog.text) == is_withheld
    assert (sql.encode() not in record.to_json()) == is_withheld


def with_expr(sql):
    study = study_of(PLAIN)
    modes = [study.settings.modes[0], Category(expr=sql)]
    return replace(study, settings=study.settings.model_copy(update={"modes": modes}))


@pytest.mark.parametrize(
    "sql",
    [
        "if(ID IN (7, 9), 'pilot', event)",
        "CASE id WHEN 'S7' THEN 'pilot' END",
        "array_contains(array(7), id)",
    ],
)
def test_a_mode_that_names_students_is_refused(sql):
    with pytest.raises(IDiscError, match=r"`modes\.1` compares `(id|ID)` with values.*events\.columns"):
        fit_record(with_expr(sql))


@pytest.mark.parametrize("sql", ["concat(id, ' ', target)", "if(id = author, 'mine', 'theirs')"])
def test_other_sql_in_a_mode_is_not(sql):
    assert refuse_ids_in_modes(with_expr(sql)) is None
