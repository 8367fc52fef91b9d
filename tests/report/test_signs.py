"""What is presented as a sign of an outcome, on terms whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest

from idisc_spark import IDiscModel, Simulation
from idisc_spark.report import findings
from idisc_spark.workflows.fit import fit_record

from .terms import DAYS, term, with_changed_sample


def first_screen(model, folder):
    model.report(folder)
    page = (folder / "report.html").read_text("utf-8")
    return page.split('<section id="findings">')[1].split("</section>")[0], page


@pytest.mark.parametrize("exits", [False, True])
def test_falling_silent_makes_no_early_pattern_a_warning_sign(exits, tmp_path):
    model = IDiscModel(fit_record(term(exits, difference=0, leaving=0.8)))
    screen, page = first_screen(model, tmp_path)
    distinctive = pd.read_csv(tmp_path / "patterns.csv").query("verdict == 'distinctive'")
    assert set(distinctive[distinctive["class"] == 1]["reading"]) == {"matter of share"}
    assert "A sign of “dropout = 1”" not in page
    assert "A matter of share, not a sign of “dropout = 1”" in page
    assert "to be a sign of “dropout = 1”" in screen
    assert re.search(r"L0_C1_P\d +distinctive\*? +matter of share", repr(model))
    # Among those who stay the classes are alike, so with leaving dates nothing marks the completers either.
    assert ("sign" in set(distinctive["reading"])) == (not exits)


@pytest.mark.parametrize("leaving", [0, 0.4])
def test_each_planted_difference_is_a_sign_in_every_course(leaving, tmp_path):
    model = IDiscModel(fit_record(term(exits=True, leaving=leaving, students=6_000)))
    screen, _ = first_screen(model, tmp_path)
    shown = {finding.pattern.name: finding for finding in findings.top_findings(model.record)}
    planted = Simulation(days=[DAYS]).planted()
    for name, label in {"sampling": 1, "practice": 0, "discussion": 0}.items():
        main_event = max(planted[name]["event"], key=planted[name]["event"].get)
        (finding,) = (
            finding for finding in shown.values() if finding.pattern.description.startswith(main_event)
        )
        assert (finding.pattern.sign_of, finding.pattern.reading) == (label, "sign")
        assert "in 4 of 4 courses" in finding.detail
        assert finding.detail in screen


def test_shuffled_labels_give_at_most_one_false_finding_in_20_runs():
    study = term(students=1_000, dropout_rates=[0.2, 0.7])
    labels = pd.Series(study.sample.label)
    cohorts = study.sample.cohort
    false_runs = 0
    for seed in range(20):
        # Within courses, so that hard courses stay hard: that must not pass for a finding either.
        shuffled = labels.groupby(cohorts).transform(np.random.default_rng(seed).permutation)
        record = fit_record(with_changed_sample(study, label=shuffled.to_numpy()))
        false_runs += bool(
            any(
                pattern.verdict == "distinctive" or pattern.sign_of is not None for pattern in record.patterns
            )
            or findings.top_findings(record)
            or findings.fact_sentences(record)
        )
    assert false_runs <= 1


def test_a_course_too_small_to_be_anonymous_is_in_neither_model_nor_report(tmp_path):
    study = term(students=1_000)
    cohorts = study.sample.cohort.copy()
    people = study.sample.person.copy()
    active = study.sample.counts.sum(axis=1) > 0
    negative = np.flatnonzero(active & (study.sample.label == 0))
    positive = np.flatnonzero(active & (study.sample.label == 1))
    cohorts[[*negative[:5], *positive[:5]]] = "=five each"
    cohorts[[*negative[5:40], *positive[5:9]]] = "four dropouts"
    cohorts[[*negative[40:60], *positive[9:20]]] = "one dropout, often"
    people[positive[9:20]] = 7
    strata = np.unique(cohorts, return_inverse=True)[1]
    model = IDiscModel(
        fit_record(with_changed_sample(study, cohort=cohorts, likely_person=people, stratum=strata))
    )
    model.save(tmp_path)
    model.report(tmp_path)
    assert "'=five each" in set(pd.read_csv(tmp_path / "cohorts.csv")["cohort"])
    for file in tmp_path.iterdir():
        assert not re.search("four dropouts|one dropout", file.read_text("utf-8"))
    assert "In the other 3, too few students differ" in (tmp_path / "report.html").read_text("utf-8")
