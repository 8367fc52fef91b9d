"""iDisc's defaults beside LightGBM: on next year's courses, on five fixed folds, and on small cohorts.

    python -m benchmarks.accuracy DATA

DATA holds the four public sets that docs/evaluation.md describes.
"""

import sys
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from idisc_spark import IDisc
from idisc_spark.cli.session import command_session
from idisc_spark.core.night import score_at
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.patterns.discovery import find_patterns
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.predict.training import fit_horizons
from idisc_spark.core.student_tensors import cut
from idisc_spark.core.validate import folds
from idisc_spark.core.validate.metrics import probability_metrics
from idisc_spark.spark.log import Tables
from idisc_spark.workflows.evaluate import training_sums
from idisc_spark.workflows.study import gather

FEW_LABELS = 500
DRAWS = 4
WEEKS = (2, 4, 8, 12)
ATTRIBUTES = '["highest_education", "num_of_prev_attempts", "studied_credits", "date_registration"]'
LIGHTGBM = {"objective": "binary", "num_leaves": 15, "learning_rate": 0.04, "metric": "auc", "verbose": -1}


def studied(folder, by, *overrides):
    idisc = IDisc.from_config(folder / "config.toml", overrides)
    return gather(Tables(*idisc.read(command_session(False))), idisc.config.settings(), None, [by])


def fitted(study, training, classmates=True):
    """The driver's part of a fit, as `IDisc.fit` runs it on these students."""
    settings = study.settings.changed("model", classmates=classmates)
    study = replace(study, settings=settings, sums=training_sums(study, training), sample=training)
    features = study.features(Basis.of(find_patterns(study.sums, study.options)))
    return Predictor(features, fit_horizons(features, training), study.norms)


def seen_by_head(predictor, students, periods):
    """The students who are scored on the night that they complete `periods`, and their predictions."""
    now = students.windows.end_of_period(np.full(len(students), periods))
    predictions = score_at(students, predictor, now, lag=None).predictions
    return students.take(np.concatenate([prediction.rows for prediction in predictions])), predictions


def predicted(predictor, students, periods, head="model"):
    scored, predictions = seen_by_head(predictor, students, periods)
    return scored.label, expit(np.concatenate([prediction.log_odds()[head] for prediction in predictions]))


def engineered(students, grid, periods):
    """Every cell, each mode's totals and non-zero cells, active periods, and the first and last of them."""
    counts = cut(students.counts, grid, periods).toarray().reshape(-1, *grid.shape)
    modes = range(1, counts.ndim)
    totals = [
        tensor.sum(axis=tuple(other for other in modes if other != mode))
        for tensor in (counts, counts > 0)
        for mode in modes
    ]
    active = totals[grid.time_axis] > 0
    seen = active.any(axis=1)
    first, last = active.argmax(axis=1) + 1, grid.periods - active[:, ::-1].argmax(axis=1)
    overall = [totals[0].sum(axis=1), totals[-1].sum(axis=1), active.sum(axis=1), first * seen, last * seen]
    return np.column_stack([counts.reshape(len(counts), -1), *totals, *overall])


def boosted(study, training, test, periods, predictor=None):
    """With a `predictor`, LightGBM also gets every input of its head."""

    def table(students):
        if predictor is None:
            students = students.where(
                ~students.windows.has_left(students.windows.start + periods * students.windows.step)
            )
            return engineered(students, study.grid, periods), students.label
        students, predictions = seen_by_head(predictor, students, periods)
        inputs = np.hstack([prediction.inputs for prediction in predictions])
        return np.hstack([engineered(students, study.grid, periods), inputs.T]), students.label

    data = lightgbm.Dataset(*table(training), free_raw_data=False)
    history = lightgbm.cv(LIGHTGBM, data, 1_000, callbacks=[lightgbm.early_stopping(50, verbose=False)])
    inputs, labels = table(test)
    return labels, lightgbm.train(LIGHTGBM, data, len(history["valid auc-mean"])).predict(inputs)


def row(*cells):
    print(
        f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in cells)} |",
        flush=True,
    )


def header(*cells):
    print(f"\n| {' | '.join(cells)} |\n{'|---' * len(cells)}|")


def three_figures(labels, probability):
    judged = probability_metrics(probability, labels, 1 - labels)
    return f"{judged['auc']:.3f}, {judged['calibration_error']:.3f}, {judged['top'][1]['precision']:.2f}"


def years(study):
    return [study.labelled.where(study.labelled.by[0] == year) for year in ("2013", "2014")]


def next_year(data):
    header("", *(f"week {week}" for week in WEEKS))
    for name, overrides in ("", []), (", attributes", [f"students.attributes={ATTRIBUTES}"]):
        study = studied(data / "oulad-term", "year", *overrides)
        training, test = years(study)
        if not overrides:
            alone = fitted(study, training, classmates=False)
            row(
                "iDisc, no classmates",
                *(three_figures(*predicted(alone, test, week)) for week in WEEKS),
            )
            row("LightGBM", *(three_figures(*boosted(study, training, test, week)) for week in WEEKS))
        model = fitted(study, training)
        row(f"iDisc{name}", *(three_figures(*predicted(model, test, week)) for week in WEEKS))
        figures = (three_figures(*boosted(study, training, test, week, model)) for week in WEEKS)
        row(f"LightGBM, classmates{name}", *figures)


def short_lists(data):
    """Precision in the top 2% of 2014, with and without the work from before the start."""
    weeks = (4, 6, 8, 12)
    header("precision in the top 2%", *(f"week {week}" for week in weeks))
    for name, overrides in ("By default", []), ("`lead = 0`", ["modes.0.lead=0"]):
        study = studied(data / "oulad-term", "year", *overrides)
        training, test = years(study)
        model = fitted(study, training)
        precisions = []
        for week in weeks:
            labels, probability = predicted(model, test, week)
            # Students who are tied at the cut count in proportion, as if they were drawn by lot.
            rates = pd.Series(labels).groupby(probability.round(12)).transform("mean")
            precisions.append(rates[np.argsort(-probability)[: round(0.02 * len(labels))]].mean())
        row(name, *precisions)


def small_cohorts(data):
    """Trained on 2013 as it is, and run on 2014 dealt into smaller cohorts, or filtered."""
    study = studied(data / "oulad-term", "year")
    training, test = years(study)
    models = [fitted(study, training, classmates) for classmates in (True, False)]
    number_in_cohort = pd.Series(0, test.part).groupby(level=0).cumcount().to_numpy()
    rosters = {
        f"cohorts of {size}": replace(
            test, part=np.unique(test.part, return_inverse=True)[1] * len(test) + number_in_cohort // size
        )
        for size in (1, 5, 20)
    }
    header(
        "2014 roster, week 8", "AUC", "AUC, no classmates", "mean probability", "no classmates", "true rate"
    )
    events = pd.Series(cut(test.counts, study.grid, 8).sum(axis=1)).where(test.windows.periods_enrolled >= 8)
    rosters["the less active half"] = test.where(
        events.groupby(test.part).rank(method="first", pct=True).to_numpy() <= 0.5
    )
    for name, students in {"as it is": test, **rosters}.items():
        results = [predicted(model, students, 8) for model in models]
        row(
            name,
            *(roc_auc_score(*result) for result in results),
            *(result[1].mean() for result in results),
            results[0][0].mean(),
        )


def five_folds(data):
    header("data", "labels", "iDisc", "no classmates", "patterns alone", "summaries alone", "LightGBM")
    for name in ("kdd-events", "kdd-daily", "oulad"):
        study = studied(data / name, "fold")
        sample, last = study.labelled, study.grid.periods
        for labels in (None, FEW_LABELS):
            random, aucs = np.random.default_rng(0), []
            for fold in np.repeat(np.unique(sample.by[0]), DRAWS if labels else 1):
                pool, test = sample.where(sample.by[0] != fold), sample.where(sample.by[0] == fold)
                training = pool.take(random.choice(len(pool), labels, replace=False)) if labels else pool
                model, alone = (fitted(study, training, classmates) for classmates in (True, False))
                heads = (model, "model"), (alone, "model"), (model, "patterns"), (model, "summaries")
                results = [predicted(predictor, test, last, head) for predictor, head in heads]
                aucs.append(
                    [roc_auc_score(*result) for result in [*results, boosted(study, training, test, last)]]
                )
            row(name, labels or "all", *(f"{auc:.4f}" for auc in np.mean(aucs, axis=0)))


def new_courses(data):
    study = studied(data / "kdd-daily", "fold")
    header("kdd-daily, whole courses held out", "day 5", "day 14", "day 30")
    for name, classmates in ("iDisc", True), ("no classmates", False):
        parts = [tuple(map(study.labelled.where, masks)) for masks in folds.by_cohort(study.labelled)]
        models = [(fitted(study, training, classmates), test) for training, test in parts]
        days = ([predicted(*fold, day) for fold in models] for day in (5, 14, 30))
        row(name, *(roc_auc_score(*np.hstack(results)) for results in days))


if __name__ == "__main__":
    for table in (next_year, short_lists, small_cohorts, new_courses, five_folds):
        table(Path(sys.argv[1]))
