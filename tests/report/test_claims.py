"""What the page and the files claim, on terms in which a careless claim would be false."""

import html
import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.sparse import csr_array

from idisc_spark import IDiscError, IDiscModel
from idisc_spark.cli import main
from idisc_spark.core.validate.ranks import rank_evidence
from idisc_spark.core.wording import named_values
from idisc_spark.report import findings
from idisc_spark.report.accuracy import describe_judged
from idisc_spark.report.behaviours import behaviours
from idisc_spark.report.figures.effects import head_effects
from idisc_spark.report.terminal import evaluation_summary
from idisc_spark.spark.executor.pass_counts import SMALL_COHORT, cohort_name
from idisc_spark.workflows.fit import fit_record
from tests.records.freeze import FROZEN
from tests.students import make_students

from .models import PLAIN, evaluated, fitted, study_of
from .terms import EVALUATIONS, awkward_term, with_changed_sample


def text_of(page):
    body = re.sub("<(style|svg).*?</\\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<.*?>", " ", body, flags=re.DOTALL)).split())


def page_of(model, folder, evaluation=None):
    model.report(folder, evaluation)
    return (folder / "report.html").read_text("utf-8")


def test_a_course_that_goes_the_other_way_is_named_with_its_rates(tmp_path):
    model, _ = awkward_term()
    model.report(tmp_path)
    finding = next(one for one in findings.top_findings(model.record) if one.pattern.sign_of == 0)
    rates = pd.read_csv(tmp_path / "cohorts.csv").set_index(["pattern", "cohort"]).loc[finding.pattern.name]
    assert list(rates.index[rates.rate_much > rates.rate_little]) == ["course-6"]
    much, little = 1 - rates.loc["course-6", ["rate_much", "rate_little"]]
    assert finding.detail.endswith(
        "It holds in 5 of 6 courses that could be compared. "
        f"It is clearly reversed in course-6 ({much:.0%} against {little:.0%})."
    )


def test_no_file_has_a_group_or_a_cohort_of_fewer_than_five_people(tmp_path):
    model, evaluation = awkward_term()
    model.save(tmp_path)
    model.report(tmp_path, evaluation)
    files = [file.read_text("utf-8") for file in tmp_path.iterdir()]
    for text in [*files, json.dumps(evaluation), evaluation_summary(evaluation)]:
        assert not re.search("loner|solo|tutorial", text)
    split = evaluation["splits"]["student"]
    assert list(split["by"]["gender"]) == list(split["by_over_term"]["gender"]) == ["F", "M"]


def test_a_cohort_of_one_person_with_five_enrolments_has_no_name_for_the_run_record():
    students = make_students(
        np.ones((10, 1)),
        1,
        cohort=np.repeat(["tutorial", "class"], 5).astype(object),
        part=np.repeat([0, 1], 5),
        likely_person=np.array([0, 0, 0, 0, 0, 1, 2, 3, 4, 5]),
    )
    assert [cohort_name(students, row) for row in (0, 5)] == [SMALL_COHORT, "class"]


def test_every_table_of_an_evaluation_says_whose_outcomes_it_has_and_when(tmp_path):
    model, evaluation = awkward_term()
    section = page_of(model, tmp_path, evaluation).split('id="evaluation"')[1].split("</section>")[0]
    titles = re.findall("<caption>(.*?)</caption>|<summary>(Accuracy.*?)</summary>", section)
    assert len(titles) == section.count("<table") == 8
    for title in map("".join, titles):
        assert title.endswith("the 2,400 students judged")
        assert re.search("by day|at the end of day 8|over the whole term and within courses", title)
    assert "No gap is clear" in section
    midway = evaluation["splits"]["cohort"]["overall"]["students"]
    assert midway < 2_400
    assert f"Accuracy by course at the end of day 8, for {midway:,} of the 2,400 students judged" in section
    assert "<code>idisc score --control</code>" in section
    assert "not worth acting on in course-6 (AUC 0." in section


def test_a_clear_gap_between_groups_is_put_in_a_sentence():
    _, evaluation = awkward_term()
    evaluation = json.loads(json.dumps(evaluation))
    gap = {"value": 0.7, "others": 0.8, "gap": -0.1, "gap_interval": [-0.13, -0.07], "is_clear": True}
    evaluation["splits"]["cohort"]["by_over_term"]["gender"]["F"]["auc"] = gap
    assert (
        "“F” clearly differs from its classmates: an AUC of 0.700 against 0.800. No other gap is clear."
        in evaluation_summary(evaluation)
    )


def test_with_no_cohort_no_gap_is_said_to_be_within_courses():
    text = evaluation_summary(awkward_term()[1] | {"cohorts": None})
    assert "over the whole term, for those" in text
    assert "No `cohort` is set, so a gap may come from the courses" in text
    assert not re.search("within courses|same courses", text)


def test_backticks_in_a_groups_name_stay_text(tmp_path):
    model, evaluation = awkward_term()
    evaluation = json.loads(json.dumps(evaluation).replace('"F"', '"`F`"'))
    evaluation["splits"]["cohort"]["by_over_term"]["gender"]["`F`"]["auc"]["is_clear"] = True
    assert "“`F`” clearly differs" in page_of(model, tmp_path, evaluation)


def test_a_weighted_rate_comes_with_the_plain_rate_of_its_count(tmp_path):
    """Most who did nothing are in an easy course in which few did anything."""
    study = study_of(PLAIN, 2_000, cohort="course")
    numbers, label = np.arange(2_000), study.sample.label
    course = (numbers >= 1_200) * 1
    is_idle = np.where(course, numbers >= 1_260, (numbers < 100) & (label == 1))
    label = np.where(course & is_idle, numbers % 10 == 0, label)
    counts = study.sample.counts.multiply(~is_idle[:, None]).tocsr()
    columns = {"label": label, "stratum": course, "cohort": course.astype(str).astype(object)}
    model = IDiscModel(fit_record(with_changed_sample(study, counts=counts, **columns)))

    finding = findings.top_findings(model.record)[0]
    column = model.embedding_names.index(finding.pattern.name)
    basis = model.record.predictor.features.basis
    days, _ = named_values([factor[:, column] for factor in basis.factors], study.grid)
    did_nothing = ~counts.toarray().reshape(2_000, 9, -1)[:, days].any(axis=(1, 2))
    plain = (label[did_nothing] == finding.pattern.sign_of).mean()
    weighted = 1 - finding.pattern.idle_rate.rate
    assert plain > weighted + 0.3
    assert f"{plain:.0%} had it, or {weighted:.0%} with the courses weighted alike" in finding.detail
    text = text_of(page_of(model, tmp_path))
    assert f"{did_nothing.sum():,} students. Unweighted, {plain:.0%} of them had it" in text
    assert model.patterns["plain_rate_idle"][column] == pytest.approx(label[did_nothing].mean())


def test_handing_in_the_one_piece_of_work_is_a_sign(tmp_path):
    """700 hand it in, of whom 10% fail. 300 do not, of whom 90% do."""
    study = study_of(PLAIN, 1_000, ranks=[1])
    numbers = np.arange(1_000)
    counts = np.zeros(study.sample.counts.shape)
    counts[:700, 20] = 1
    label = ((numbers % 10 == 0) == (numbers < 700)) * 1
    model = IDiscModel(fit_record(with_changed_sample(study, counts=csr_array(counts), label=label)))
    (finding,) = findings.top_findings(model.record)
    assert "90% had the outcome “dropout = 0”, against 10% of the others, who include any" in finding.detail
    assert model.patterns["little_includes_idle"].all()
    assert "The others 10% 95% interval" in text_of(page_of(model, tmp_path))


def test_every_input_of_the_model_is_shown(tmp_path):
    model, _ = awkward_term()
    named = model.adjusted(display={"columns": {"Highest_Education": "schooling"}})
    section = text_of(page_of(named, tmp_path).split('id="head"')[1].split("</section>")[0])
    assert "schooling" in section
    for horizon in named.record.predictor.horizons:
        topics = [effect.topic for effect in head_effects(named.record, horizon.periods)]
        assert len(topics) > 5
        assert [topic for topic in topics if "pattern" not in topic and topic not in section] == []
    effect = next(one for one in head_effects(model.record, 15) if one.topic == "highest_education")
    assert effect.x_axis == ["none", "degree"]
    # Among those who stay, the odds of dropping out are (0.7 / 0.3)² times as high with no degree.
    assert effect.change == pytest.approx(2 * np.log(7 / 3), abs=0.5)


def test_a_common_pattern_that_separates_the_outcomes_leads_and_is_shown_once(tmp_path):
    """Completers do three times as much of everything, so no pattern has a larger share in either class."""
    model = IDiscModel(fit_record(study_of(PLAIN, 1_000, np.array([[30, 30, 30], [10, 10, 10]]), ranks=[3])))
    assert set(model.patterns["verdict"]) == {"common"}
    page = page_of(model, tmp_path)
    leading = findings.top_findings(model.record)
    assert [finding.verdict_phrase for finding in leading] == ["A sign of “dropout = 0”"] * 3
    headings = re.findall("<h3>(.*?)</h3>", page.split('id="patterns"')[1].split("</section>")[0])
    assert sorted(heading.split(",")[0] for heading in headings) == ["browse", "quiz", "video"]
    assert '<details class="alike">' not in page
    card = page.split("<article")[1]
    assert card.index("Had the outcome") < card.index("Share of their activity")


def test_the_first_screen_has_the_widest_gap_in_outcomes():
    patterns = fitted("plain").patterns.set_index("pattern")
    gaps = (patterns.rate_much - patterns.rate_little).abs()[patterns.verdict != "unsupported"]
    assert gaps[findings.top_findings(fitted("plain").record)[0].pattern.name] == gaps.max()


def test_a_card_links_to_its_parent_and_its_children(tmp_path):
    record = awkward_term()[0].record
    page = page_of(awkward_term()[0], tmp_path)
    card_of = {one.name: group.pattern.name for group in behaviours(record) for one in [group[0], *group[1]]}
    links = {}
    for card in page.split('<article class="card pattern" id="')[1:]:
        targets = re.findall('pattern: <a href="#(.*?)"', card.split("</article>")[0])
        links[card.split('"')[0]] = {card_of[name] for name in targets}
    pairs = [(card_of[one.name], card_of[one.parent]) for one in record.patterns if one.parent]
    pairs = [(child, parent) for child, parent in pairs if child != parent]
    assert pairs
    for child, parent in pairs:
        assert child in links[parent]
        assert parent in links[child]


def test_being_active_at_all_is_said_to_tell_where_nothing_else_does():
    study = study_of(PLAIN, 1_000, np.array([[20, 20, 20]] * 2), ranks=[3])
    is_idle = (study.sample.label == 1) & (np.arange(1_000) < 600)
    counts = study.sample.counts.multiply(~is_idle[:, None]).tocsr()
    record = fit_record(with_changed_sample(study, counts=counts))
    assert findings.top_findings(record) == []
    assert "Being active at all does tell" in findings.missing_signs_sentence(record)


def test_the_opening_count_has_only_the_events_of_the_two_classes():
    study = study_of(PLAIN)
    sample = replace(study.sample, label=np.where(np.arange(400) < 100, -1, study.sample.label))
    students = replace(study.students, classes=(150, 150))
    opening = findings.describe_data(fit_record(replace(study, sample=sample, students=students)))
    assert f"They had {sample.counts[100:].sum():,.0f} events" in opening


def test_the_page_uses_the_institutions_nouns(tmp_path):
    model, evaluation = awkward_term()
    nouns = {"student": "customer", "event": "activity", "cohort": "branch"}
    text = text_of(page_of(model.adjusted(display=nouns), tmp_path, evaluation))
    assert "2,400 customers in 7 branches" in text
    assert re.search(r"They had [\d,]+ activities", text)
    # What is left is the name of a split and that of the roster's column.
    text = text.replace("Five folds by student", "").replace("one value of course", "")
    assert re.findall(r".{20}\b(?:students?|courses?|classmates|events)\b(?![-.]\w).{20}", text) == []


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_model_and_an_evaluation_of_an_earlier_release_still_open(release, tmp_path):
    model = IDiscModel.load(FROZEN / f"format-{release[2]}")
    evaluation = EVALUATIONS / f"{release}.json"
    text = text_of(page_of(model, tmp_path, evaluation))
    overall = json.loads(evaluation.read_text())["splits"]["saved"]["overall"]
    assert f"AUC is {overall['model']['auc']:.3f}" in text
    assert "from an earlier release" in text
    assert not re.search("It holds in|Did less|Did nothing|middle of each course", text)


def test_the_page_says_if_an_evaluation_is_of_another_fit_but_not_if_only_the_names_differ():
    model, evaluation = awkward_term()
    saved = evaluation | {"splits": {"saved": evaluation["splits"]["student"]}}
    saved |= {"model_id": model.model_id, "fit_id": model.record.fit_id}
    renamed = model.adjusted(display={"positive": "Left"})
    assert "another model" not in describe_judged(saved, renamed.record)
    assert f"another model than this page, namely {model.model_id}" in describe_judged(
        saved, fitted("plain").record
    )


@cache
def comparison():
    study = study_of(PLAIN, 2_000)
    return {"methods": [], "ranks": rank_evidence(study.sums, study.options, (3,))}


def test_the_evidence_for_the_ranks_points_to_the_three_planted_patterns():
    ranks = pd.DataFrame(comparison()["ranks"]).set_index("rank")
    assert ranks.error[2] > 1.5 * ranks.error[3]
    assert ranks.error[4:].min() > 0.8 * ranks.error[3]
    assert ranks.weakest[3] > 0.95 > 0.8 > ranks.weakest[6]
    errors, stabilities = fitted("plain").plot.ranks(comparison()).axes
    assert list(errors.lines[0].get_ydata()) == list(ranks.error)
    assert list(stabilities.lines[0].get_ydata()) == list(ranks.stability)


def test_a_bare_figure_has_no_title_and_no_prose():
    model = fitted("plain")
    pattern = model.record.patterns[0]
    texts = [text.get_text() for text in model.plot.bare.pattern(pattern.name).findobj(Text)]
    assert "Weighted share by day" in texts
    assert max(len(text.split()) for text in texts) <= 4
    assert pattern.description in [text.get_text() for text in model.plot.pattern(pattern.name).findobj(Text)]


def test_the_files_for_a_paper_replace_only_their_like(tmp_path):
    model = fitted("ntf")
    model.save(tmp_path / "model")
    command = ["report", f"--model={tmp_path}/model", f"--out={tmp_path}/report", f"--paper={tmp_path}"]
    for option, result in ("evaluation", evaluated("ntf")), ("comparison", comparison()):
        (tmp_path / f"{option}.json").write_text(json.dumps(result))
        command.append(f"--{option}={tmp_path}/{option}.json")
    assert main(command) == 0
    names = {file.name for file in tmp_path.iterdir()}
    assert {"ranks.csv", "ranks.pdf", "evaluation.pdf", "pattern-L0_C0_P0.pdf"} <= names
    table = pd.read_csv(tmp_path / "behaviours.csv")
    assert sorted(" ".join(table.patterns).split()) == sorted(model.embedding_names)
    assert table.description.is_unique

    (tmp_path / "head.pdf").write_text("%PDF mine")
    with pytest.raises(IDiscError, match=r"head\.pdf is not a figure of iDisc's"):
        model.plot.save(tmp_path)
    assert (tmp_path / "head.pdf").read_text() == "%PDF mine"
