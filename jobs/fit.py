"""`idisc fit` for spark-submit. scripts/submit.sh ships the package with it."""

from idisc_spark.cli import launch

launch("fit")
