"""An array type that pydantic can write to and read from JSON, without importing pydantic on executors."""

from typing import Annotated, Any

import numpy as np


def _finite_array(values: Any) -> np.ndarray:
    """Convert nested lists to an array. Raise `ValueError` unless every value is a finite number."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
        raise ValueError("expected finite numbers")
    return array


class _ArraySchema:
    """An annotation that tells pydantic to write an array as nested lists, and to read it back."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        as_lists = core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist)
        return core_schema.no_info_plain_validator_function(_finite_array, serialization=as_lists)


Array = Annotated[np.ndarray, _ArraySchema()]
