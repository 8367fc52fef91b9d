"""Which values of a `--per` column are the same advisor, and so share a list."""

import unicodedata

from pyspark.sql import Column
from pyspark.sql import functions as F

from .columns.values import Field, text_of


def list_value(field: Field) -> Column:
    """Read a `--per` column as the text that names a student's list.

    Letter case counts, and "True" is not "1", since such ids can be two people's. Blanks around a value do
    not count, nor does 7.0 for 7, nor how an accent is encoded, as programs change those unasked.
    """
    if not field.is_text:
        return text_of(field)
    # Spark has no function for this. A lambda is sent whole, so that executors import nothing for it.
    compose = F.udf(lambda text: text and unicodedata.normalize("NFC", text), "string", useArrow=False)
    return compose(text_of(field))
