"""Reads a config's `[contacts]`."""

from pyspark.sql import SparkSession

from idisc_spark.config.file import Config
from idisc_spark.spark.contacts import Contacts

from .read import read_source


def read_contacts(spark: SparkSession, config: Config) -> Contacts | None:
    """Open the table of contacts with its settings, or return None if the config has none."""
    if config.contacts is None:
        return None
    table = read_source(spark, config.contacts, "contacts", config.timezone)
    return Contacts(table, **config.contacts.model_dump())
