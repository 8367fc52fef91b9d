"""Matching the events' keys to the roster's."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.config.settings import Settings

from .columns.values import Field, require_field, text_of
from .executor.spellings import KEY_SEPARATOR, other_unicode_forms

# How R writes a round number, as in 1e+05.
_EXPONENT = r"^\d(\.\d+)?e\+\d\d$"


class Keys:
    """The key's columns in both tables.

    Each table gets the columns `exact`, with the key trimmed and 7.0 read as 7, and `loose`, which also
    ignores letter case and reads R's 1e+05 as 100000. Leading zeros and inner spaces count in both.
    """

    def __init__(self, students: DataFrame, settings: Settings) -> None:
        self.of_roster = [require_field(students, name, "key", "the roster") for name in settings.key]
        self.exact = [f"_key{index}" for index in range(len(settings.key))]
        self.loose = [f"_match{index}" for index in range(len(settings.key))]

    def with_key_columns(self, frame: DataFrame, fields: list[Field]) -> DataFrame:
        """Add the `exact` and `loose` columns to a table whose key is `fields`."""
        exact = {}
        loose = {}
        for exact_name, loose_name, field, is_integer in zip(
            self.exact, self.loose, fields, self._are_integers(fields), strict=True
        ):
            exact[exact_name] = field.column.cast("bigint") if is_integer else text_of(field)
            loose[loose_name] = F.col(exact_name) if is_integer else _loosely(exact_name)
        return frame.withColumns(exact).withColumns(loose)

    def typed_like(self, roster: DataFrame, fields: list[Field]) -> DataFrame:
        """Turn the roster's integer keys into text wherever the events, whose key is `fields`, have none."""
        as_text: dict[str, Column] = {}
        are_integers = zip(self._are_integers(self.of_roster), self._are_integers(fields), strict=True)
        for index, (on_the_roster, in_both) in enumerate(are_integers):
            if on_the_roster and not in_both:
                as_text |= {
                    name: F.col(name).cast("string") for name in (self.exact[index], self.loose[index])
                }
        return roster.withColumns(as_text) if as_text else roster

    def text(self) -> Column:
        """Return the whole key as one text, which is the same from a CSV file as from a Parquet file."""
        return F.concat_ws(KEY_SEPARATOR, *(F.col(name).cast("string") for name in self.exact))

    def blank(self) -> Column:
        """Return whether any column of a row's key is blank."""
        return F.expr(" OR ".join(f"{name} IS NULL" for name in self.exact))

    def beyond_ascii(self) -> Column:
        """Return whether a row's key is not all ASCII, and so may have other Unicode forms."""
        if all(self._are_integers(self.of_roster)):
            return F.lit(False)
        return F.octet_length(self.text()) > F.length(self.text())

    def join(self, events: DataFrame, roster: DataFrame, is_plain: bool, broadcast: bool) -> DataFrame:
        """Left-join the events to the roster by key, ignoring letter case, Unicode form and R's exponents.

        Where that would match two students, such as "ab" and "AB", the `exact` columns must match too.
        `is_plain` promises that the roster's keys are ASCII, and that no two students share a `loose` key.
        """
        hinted = F.broadcast if broadcast else lambda frame: frame
        if is_plain or all(self._are_integers(self.of_roster)):
            return events.join(hinted(roster.drop(*self.exact)), self.loose, "left")

        same_spelling = f"OVER (PARTITION BY {', '.join(self.loose)})"
        is_ambiguous = F.expr(f"min(_address) {same_spelling} != max(_address) {same_spelling}")
        spellings = roster.unionByName(self._in_other_unicode_forms(roster)).withColumn(
            "_is_ambiguous", is_ambiguous
        )
        renamed = {name: f"_roster{name}" for name in [*self.exact, *self.loose]}
        matches_exactly = " AND ".join(f"{name} = {renamed[name]}" for name in self.exact)
        matches_loosely = " AND ".join(f"{name} = {renamed[name]}" for name in self.loose)
        matches = F.expr(f"{matches_loosely} AND (NOT _is_ambiguous OR {matches_exactly})")
        return events.join(hinted(spellings.withColumnsRenamed(renamed)), matches, "left")

    def _in_other_unicode_forms(self, roster: DataFrame) -> DataFrame:
        """Repeat each row of the roster once for each other Unicode form of its loose key."""
        forms = F.udf(other_unicode_forms, "array<array<string>>")(F.array(*self.loose))
        are_integers = self._are_integers(self.of_roster)
        respelt = {
            name: F.col("_form")[index] for index, name in enumerate(self.loose) if not are_integers[index]
        }
        rows = roster.where(self.beyond_ascii()).withColumn("_form", F.explode(forms))
        return rows.withColumns(respelt).drop("_form")

    def _are_integers(self, fields: list[Field]) -> list[bool]:
        """Tell which of a table's key `fields` are compared as integers: those that the roster has so too."""
        return [
            isinstance(on_the_roster.kind, T.IntegralType) and isinstance(field.kind, T.IntegralType)
            for on_the_roster, field in zip(self.of_roster, fields, strict=True)
        ]


def _loosely(name: str) -> Column:
    """Spell the text column `name` in lower case, and with a number such as 1e+05 written out."""
    lower = F.lower(name)
    written_out = F.when(lower.rlike(_EXPONENT), F.expr(f"string(try_cast({name} AS DECIMAL(38, 0)))"))
    # The cheap test for a "+" spares most rows the regular expression.
    return F.coalesce(F.when(F.col(name).contains("+"), written_out), lower)
