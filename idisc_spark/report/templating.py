"""Fill the HTML templates. Everything that is not marked as safe is escaped."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from idisc_spark.records.model import Record

from . import evidence, findings, style
from .behaviours import shown_class
from .names import class_name, nouns
from .pattern_tree import walk_pattern_tree


def _with_code_spans(text: str) -> Markup:
    """Escape a text that the terminal also prints, and set what it has between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    code_spans=_with_code_spans,
    percent=style.format_percent,
    whole_percent=style.format_whole_percent,
    decimal=style.format_decimal,
    signed=style.format_signed,
    thousands="{:,}".format,
)


def render(template: str, record: Record, **values: Any) -> str:
    """Fill the named template for a model, and return the HTML.

    Besides `values`, the template gets the model, its nouns, class names, findings and pattern trees, and the
    modules `style`, `evidence` and `findings`, whose functions it calls for its sentences.
    """
    return TEMPLATES.get_template(template).render(
        style=style,
        evidence=evidence,
        findings=findings,
        record=record,
        nouns=nouns(record),
        shown_class=shown_class,
        class_names=[class_name(record, label) for label in (0, 1)],
        top_findings=findings.top_findings(record),
        pattern_trees=[walk_pattern_tree(record, label) for label in (0, 1)],
        **values,
    )
