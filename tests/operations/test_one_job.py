"""Whose a place for scores or lists is, which list "new" is measured from, and who shares a file."""

import json
import shutil
import unicodedata
from itertools import cycle
from types import SimpleNamespace

import pandas as pd
import pytest
from pyspark.sql import functions as F

from idisc_spark import IDiscError, publish
from idisc_spark.cli import main
from idisc_spark.io import stores
from idisc_spark.workflows.recipients import Delivery
from tests.frames import to_spark

pytestmark = pytest.mark.heavy

ID = "enrolment_id"
# The second course runs from the 8th to the 14th, and the third from the 15th.
OURS, THEIRS = (f"course = 'course-2' AND {ID} % 8 {half}" for half in ("< 4", ">= 4"))


def night(term, folder, day, where=OURS, students=None, **options):
    usual = {"out": folder / "scores", "list": folder / "lists/{advisor}.csv", "top": 8, "per": "advisor"}
    roster = (students or term.students).where(where)
    return publish(term.model, term.events, roster, as_of=f"2025-09-{day}", **usual | options)


def lists(folder):
    files = folder.glob("lists/*.csv")
    return {file.stem: pd.read_csv(file, dtype={"advisor": str}) for file in files}


def listed(folder):
    return pd.concat(lists(folder).values())


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def with_model(term, model):
    return SimpleNamespace(**vars(term) | {"model": model})


def with_other_advisors(term):
    return term.students.withColumn("advisor", F.concat(F.lit("other-"), "advisor"))


@pytest.fixture(scope="module")
def first_night(term, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    night(term, folder, 11)
    return folder


@pytest.fixture
def folder(first_night, tmp_path):
    """A job after its first night, and after its folder has been moved."""
    return shutil.copytree(first_night, tmp_path / "moved")


def as_release_0_2_0_left_it(folder):
    (ledger,), (record,) = folder.glob("lists/.idisc-list-*"), folder.glob("scores/_runs/*")
    ledger.write_text(json.dumps(json.loads(ledger.read_text())["files"]))
    fields = json.loads(record.read_text())
    del fields["owner"]
    record.unlink()
    record.with_name(f"{fields['run_id']}.json").write_text(json.dumps(fields))
    (folder / "scores/.aligned.json").unlink()


def assert_measured_from(before, folder, run):
    now = listed(folder)
    assert now.change.eq("still").tolist() == now[ID].isin(before[ID]).tolist()
    assert (run.lists.since, run.lists.came_off) == ("2025-09-11", len(set(before[ID]) - set(now[ID])))
    assert run.lists.new > 0 < run.lists.still


def test_new_is_measured_from_the_last_list_delivered(term, folder, monkeypatch):
    before = listed(folder)
    night(term, folder, 11, top=None, per=(), list=None)
    with monkeypatch.context() as patch:
        patch.setattr(Delivery, "deliver", lambda *_: exit())
        patch.setattr("idisc_spark.io.sinks.FolderSink.keep", lambda *_: None)
        with pytest.raises(SystemExit):
            night(term, folder, 12, top=50)
    (folder / "lists/advisor-1.csv").write_text("my notes")

    # The roster has grown, and the model and --top have changed.
    term = with_model(term, term.model.adjusted(max_lag="3d"))
    run = night(term, folder, 13, "course = 'course-2'", top=12)
    kept = folder / "lists/advisor-1 (edited before 2025-09-13).csv"
    assert (kept.read_text(), kept.name in str(run)) == ("my notes", True)
    kept.unlink()
    assert_measured_from(before, folder, run)
    assert pd.read_parquet(folder / "scores")["flagged"].notna().any()


def test_another_job_is_refused_both_places_unless_it_takes_over(term, folder):
    before, others = contents(folder), with_other_advisors(term)
    with pytest.raises(IDiscError, match=r"The scores in .* are another job's"):
        night(term, folder, 12, THEIRS, others, list=folder / "theirs.csv")
    with pytest.raises(IDiscError, match=r"The lists at .* are another job's"):
        night(term, folder, 12, THEIRS, others, out=folder / "theirs")
    assert contents(folder) == before

    run = night(term, folder, 12, THEIRS, others, replace=True)
    assert (run.lists.since, run.lists.came_off) == (None, 0)
    night(term, folder, 13, THEIRS, others)
    assert all(file.read_bytes() == content for file, content in before.items() if file.suffix == ".csv")


def test_a_job_with_the_same_students_and_scores_of_its_own_leaves_the_firsts_lists(term, folder):
    before, files = listed(folder), set(lists(folder))
    # It has one more advisor, and lists only their students.
    students = term.students.withColumn("advisor", F.expr(f"if({ID} % 3 = 0, 'theirs', advisor)"))
    model = term.model.adjusted(eligible="advisor = 'theirs'")
    night(with_model(term, model), folder, 12, students=students, out=folder / "theirs")
    assert set(lists(folder)) == files | {"theirs"}

    run = night(term, folder, 13, top=4)
    assert set(lists(folder)) == files | {"theirs"}
    ours = pd.concat(lists(folder)[name] for name in files)
    assert ours.change.eq("still").tolist() == ours[ID].isin(before[ID]).tolist()
    assert run.lists.since == "2025-09-11"


def test_an_advisor_who_deletes_the_ledger_stops_nothing(term, tmp_path):
    night(term, tmp_path, 11, list=tmp_path / "lists/all.csv")
    before = (tmp_path / "lists/all.csv").read_bytes()
    next(tmp_path.glob("lists/.idisc-list-*")).unlink()
    run = night(term, tmp_path, 12, list=tmp_path / "lists/all.csv")
    assert run.lists.since == "2025-09-11"
    assert set(lists(tmp_path)["all"].as_of) == {"2025-09-12"}
    assert (tmp_path / "lists/all (edited before 2025-09-12).csv").read_bytes() == before


def test_an_advisor_who_missed_a_night_is_compared_with_the_list_that_they_have(term, folder, monkeypatch):
    before, rename = lists(folder)["advisor-1"], stores.ArrowStore.rename

    def locked(store, source, target):
        if "advisor-1" in target and "advisor-10" not in target:
            raise PermissionError(13, "in use")
        rename(store, source, target)

    with monkeypatch.context() as patch:
        patch.setattr(stores.ArrowStore, "rename", locked)
        with pytest.raises(IDiscError, match="The scores were published, and"):
            night(term, folder, 12, top=1)

    night(term, folder, 13)
    now = lists(folder)["advisor-1"]
    assert now.change.eq("still").tolist() == now[ID].isin(before[ID]).tolist()
    assert now.change.eq("still").sum() > 1


def test_a_run_that_died_before_its_record_does_not_disown_the_lists(term, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("idisc_spark.io.sinks.FolderSink.keep", lambda *_: None)
        night(term, folder, 12)
    night(term, folder, 13, students=term.students.replace("advisor-1", "advisor-99"))
    assert "advisor-1" not in lists(folder)


def test_the_next_terms_roster_has_the_places_and_hears_nothing_of_the_last(term, folder):
    run = night(term, folder, 18, "course = 'course-3'")
    assert (run.lists.since, run.lists.came_off) == (None, 0)
    assert set(listed(folder).cohort) == {"course-3"}


def test_a_config_keeps_its_places_whoever_is_on_its_roster(spark, term, tmp_path, capsys):
    roster = term.students.where("course = 'course-2'").toPandas()

    def score(day, advisors, file="roster.parquet"):
        to_spark(spark, roster[roster.advisor.isin(advisors)]).write.mode("overwrite").parquet(
            str(tmp_path / file)
        )
        places = [f"--out={tmp_path}/scores", f"--list={tmp_path}/lists/{{advisor}}.csv"]
        options = [
            f"--as-of=2025-09-{day}",
            f"--set=students.path={tmp_path / file}",
            "--top=3",
            "--per=advisor",
        ]
        return main([*map(str, term.score_arguments), *places, *options])

    assert score(11, ["advisor-1"]) == 0
    assert score(12, ["advisor-2"], "another.parquet") == 2
    assert "another job's" in capsys.readouterr().err
    assert score(12, ["advisor-2"]) == 0
    assert set(lists(tmp_path)) == {"advisor-2"}


@pytest.mark.parametrize("prepare", [lambda folder: None, as_release_0_2_0_left_it], ids=["now", "0.2.0"])
def test_an_older_night_is_scored_and_leaves_the_lists(term, folder, prepare):
    prepare(folder)
    before = contents(folder / "lists")
    run = night(term, folder, 10)
    assert run.lists is None
    assert "has the later night 2025-09-11" in str(run)
    assert contents(folder / "lists") == before
    assert set(pd.read_parquet(folder / "scores").as_of) == {"2025-09-10", "2025-09-11"}


def test_the_job_that_release_0_2_0_ran_goes_on(term, folder):
    as_release_0_2_0_left_it(folder)
    before = listed(folder)
    students = term.students.replace("advisor-1", "advisor-9")
    assert_measured_from(before, folder, night(term, folder, 13, students=students))
    assert "advisor-1" not in lists(folder)


def test_another_job_neither_removes_nor_shows_what_release_0_2_0_wrote(term, folder):
    as_release_0_2_0_left_it(folder)
    before = set(lists(folder))
    run = night(term, folder, 12, THEIRS, with_other_advisors(term))
    assert (run.lists.since, run.lists.came_off) == (None, 0)
    assert before < set(lists(folder))


def test_no_file_holds_two_advisors_and_no_advisor_has_two_files(spark, term, tmp_path):
    advisors = ["005Ab", "005aB", "True", "1", "01", "Straße", "STRASSE", "José"]
    spellings = cycle([*advisors, unicodedata.normalize("NFD", "José"), " 1 "])
    roster = term.students.where("course = 'course-2'").toPandas()
    roster["advisor"] = [next(spellings) for _ in roster.index]
    night(term, tmp_path, 11, "true", to_spark(spark, roster), top=4)

    advisor_of = roster.set_index(ID).advisor.str.strip().str.normalize("NFC")
    found = [(*set(advisor_of[table[ID]]), table["rank"].tolist()) for table in lists(tmp_path).values()]
    assert sorted(found) == [(advisor, [1, 2, 3, 4]) for advisor in sorted(advisors)]
    assert len({name.casefold() for name in lists(tmp_path)}) == len(advisors)
