"""Fit a model."""

from dataclasses import replace

from idisc_spark.config.privacy import withholds_eligible
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.patterns.discovery import find_patterns
from idisc_spark.core.patterns.twins import find_twins
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.predict.training import fit_horizons
from idisc_spark.progress import logger, stage
from idisc_spark.records import VERSION
from idisc_spark.records.model import FORMAT, Record, TrainingRecord

from .findings import findings_of, first_and_last_day
from .refusals import refuse_a_window_with_its_outcome, refuse_ids_in_modes
from .study import Study


def fit_record(study: Study) -> Record:
    """Run the driver's part of a fit: find the patterns, test them, and train the heads."""
    refuse_ids_in_modes(study)
    refuse_a_window_with_its_outcome(study)
    if withholds_eligible(study.settings):
        logger.warning(
            "`students.eligible` has a value or a comment that could name a student, so the saved model will "
            "not keep it. Keep it in the config that scores, or give it to `model.adjusted` after loading."
        )
    with stage("Finding the patterns"):
        factorization = find_patterns(study.sums, study.options)
        basis = Basis.of(factorization)
    with stage("Testing the patterns"):
        findings = findings_of(study, factorization, basis)
        twins = find_twins(factorization, basis, [pattern.verdict for pattern in findings.patterns])
    with stage("Training a head for each horizon"):
        features = study.features(basis, twins)
        predictor = Predictor(features, fit_horizons(features, study.sample), study.norms)
    windows = study.labelled.windows
    training = TrainingRecord(
        version=VERSION,
        rows=replace(study.rows, samples={}),
        students=study.students,
        sample=len(study.labelled),
        ranks=list(factorization.ranks),
        stopped_early=factorization.stopped_early,
        dates=first_and_last_day(study.settings, study.calendar, windows.start.min(), windows.close.max()),
    )
    return Record(
        format=FORMAT,
        model_id="",
        settings=study.settings,
        calendar=study.calendar,
        training=training,
        predictor=predictor,
        **vars(findings),
    ).identified()
