"""Fill the HTML templates. Everything that is not marked as safe is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from idisc_spark.records.model import Record

from . import evidence, findings, style
from .names import class_name
from .pattern_tree import walk_pattern_tree

TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    percent=style.format_percent,
    whole_percent=style.format_whole_percent,
    decimal=style.format_decimal,
    signed=style.format_signed,
    thousands="{:,}".format,
)


def render(template: str, record: Record, **values: Any) -> str:
    """Fill the named template for a model, and return the HTML.

    Besides `values`, the template gets the model, its class names, findings and pattern trees, and the
    modules `style`, `evidence` and `findings`, whose functions it calls for its sentences.
    """
    return TEMPLATES.get_template(template).render(
        style=style,
        evidence=evidence,
        findings=findings,
        record=record,
        class_names=[class_name(record, label) for label in (0, 1)],
        top_findings=findings.top_findings(record),
        pattern_trees=[walk_pattern_tree(record, label) for label in (0, 1)],
        **values,
    )
