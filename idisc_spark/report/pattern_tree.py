"""The order in which the page, the figures and the terminal show the tree of patterns."""

from collections.abc import Iterator

from idisc_spark.records.findings import Pattern
from idisc_spark.records.model import Record


def walk_pattern_tree(record: Record, label: int) -> list[tuple[Pattern, int]]:
    """List one class's patterns depth first, each with its depth in the tree. A root has depth 0."""
    nodes: list[tuple[Pattern, int]] = []
    for pattern in record.patterns:
        if pattern.parent is None and pattern.label == label:
            nodes.extend(_with_descendants(record, pattern, depth=0))
    return nodes


def _with_descendants(record: Record, pattern: Pattern, depth: int) -> Iterator[tuple[Pattern, int]]:
    yield pattern, depth
    for child in record.patterns:
        if child.parent == pattern.name:
            yield from _with_descendants(record, child, depth + 1)
