"""Whatever the dialect and the damage, each line of a file is in one row or one malformed line."""

import csv
import io
import random

import pytest

from idisc_spark.config.sources import Source
from idisc_spark.io.sources.layout import sniff
from idisc_spark.io.sources.read import MALFORMED, read_source
from idisc_spark.io.sources.records import join_into_records

NOTES = ["plain", "two words", 'say "hi"', "a, b; c|d\te", "two\nlines", 'a "b",\n\nc, d', "Zoë"]


def random_file(rng, first_id):
    """A file's lines, the sound rows by id, and the ids of the damaged lines."""
    delimiter, quoting = rng.choice(",;\t|"), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    order, notes = rng.sample(["id", "time", "note"], 3), rng.sample(NOTES, 3)

    def saved(cells):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=quoting).writerow(cells)
        return text.getvalue().removesuffix("\r\n")

    def raw(row):
        return delimiter.join(row[name] for name in order)

    damages = [
        lambda row: raw(row | {"note": '"machine learning'}),
        lambda row: raw(row | {"note": 'monitor 15"'}),
        lambda row: raw(row | {"note": f"one{delimiter}too many"}),
        lambda row: row["id"],
    ]
    lines, sound, damaged = [*["Activity report"] * rng.randrange(2), saved(order)], {}, set()
    rate = rng.choice([0, 0.03, 0.1])
    for number in range(first_id, first_id + rng.randrange(30, 200)):
        row = {"id": f"#{number}#", "time": "2026-09-07 21:40", "note": rng.choice(notes)}
        if rng.random() < rate:
            lines.append(rng.choice(damages)(row | {"note": "plain"}))
            damaged.add(row["id"])
        else:
            lines += saved([row[name] for name in order]).split("\n") + [""] * (rng.random() < 0.02)
            sound[row["id"]] = row
    return lines, sound, damaged


def assert_accounted_for(parsed, sound, damaged):
    """`parsed` are rows, or the text of a malformed line."""
    assert len(parsed) == len(sound) + len(damaged)
    rows = {row["id"]: row for row in parsed if isinstance(row, dict)}
    assert {key: rows.get(key) for key in sound} == sound
    rest = [str(row) for row in parsed if not (isinstance(row, dict) and row["id"] in sound)]
    assert sorted(key for text in rest for key in damaged if key in text) == sorted(damaged)


def test_on_the_driver():
    for seed in range(300):
        lines, sound, damaged = random_file(random.Random(seed), 0)
        layout = sniff(lines, [], {}, "log.csv")
        records = [text for text in join_into_records(lines, layout.dialect, layout.shape) if text]
        texts = records[len(layout.rows_above_data) :]
        parsed = [
            dict(zip(layout.column_names, cells, strict=True))
            if len(cells := layout.dialect.cells(text)) == 3
            else text
            for text in texts
        ]
        assert_accounted_for(parsed, sound, damaged)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(1, 6))])
def test_through_spark(spark, tmp_path, seed):
    rng, sound, damaged = random.Random(seed), {}, set()
    for number in range(6):
        lines, file_sound, file_damaged = random_file(rng, 1_000 * number)
        text = rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n"]).join(lines)
        (tmp_path / f"{number}.csv").write_bytes(text.encode())
        sound, damaged = sound | file_sound, damaged | file_damaged
    rows = [row.asDict() for row in read_source(spark, Source(path=str(tmp_path)), "events").collect()]
    assert_accounted_for([row.pop(MALFORMED) or row for row in rows], sound, damaged)
