import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from pyspark.sql import Row

from idisc_spark import IDiscError, IDiscModel
from idisc_spark.report.figures.effects import head_effects
from idisc_spark.report.figures.typesetting import text_width, wrap
from idisc_spark.report.tables import cohort_table
from idisc_spark.workflows.fit import fit_record

from .models import CHINESE, LONG, TRICKY, evaluated, fitted
from .terms import term


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def explanation(contributions):
    reasons = [Row(name=f"reason {number}", contribution=value) for number, value in enumerate(contributions)]
    return Row(id="learner-7", status="scored", horizon=4, probability=0.83, base=-0.5, reasons=reasons)


@pytest.mark.parametrize("name", ["activity", "tree", "hierarchy", "head", "convergence"])
def test_each_figure_is_one_call_and_saves_with_odd_names(name):
    figure = getattr(fitted("tricky").plot, name)()
    assert isinstance(figure, Figure)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=30)
    assert image.getvalue().startswith(b"\x89PNG")
    assert not any(text.get_parse_math() for text in figure.findobj(Text) if "$" in text.get_text())


def test_the_heat_maps_show_each_class_and_the_difference_in_share():
    figure = fitted("tricky").plot.activity("event")
    assert set(TRICKY) <= set(texts(figure))
    negative, positive, gap = (axes.collections[0].get_array().compressed() for axes in figure.axes[:3])
    assert (negative.sum(), positive.sum()) == pytest.approx(fitted("tricky").record.activity)
    assert gap == pytest.approx(100 * (positive / positive.sum() - negative / negative.sum()))


def test_a_patterns_lines_add_up_to_each_classs_share():
    for pattern in fitted("plain").record.patterns[:3]:
        drawn = fitted("plain").plot.pattern(pattern.name).axes[0].lines
        assert [line.get_ydata().sum() for line in drawn] == pytest.approx(pattern.share)


def test_hundreds_of_values_become_a_few_bars_that_still_add_up():
    pattern = fitted("wide").record.patterns[0]
    axes = fitted("wide").plot.pattern(pattern.name).axes[1]
    lengths = [[path.vertices[1, 0] for path in bars.get_paths()] for bars in axes.collections[1:]]
    assert np.shape(lengths) == (2, 8)
    assert np.sum(lengths, axis=1) == pytest.approx(pattern.share)


@pytest.mark.parametrize("case", ["deep", "tricky"])
def test_the_darkest_cell_of_each_row_of_the_hierarchy_is_its_parent(case):
    figure = fitted(case).plot.hierarchy()
    shown = {}
    for axes in figure.axes:
        columns = [label.get_text() for label in axes.get_xticklabels()]
        matrix = axes.collections[0].get_array().compressed().reshape(-1, len(columns))
        for row_label, overlaps in zip(axes.texts, matrix, strict=True):
            shown[row_label.get_text()] = columns[overlaps.argmax()]
    assert shown == {
        pattern.name: pattern.parent for pattern in fitted(case).record.patterns if pattern.parent
    }


def test_the_forest_plot_has_each_courses_gap_in_outcomes():
    model = IDiscModel(fit_record(term(students=1_500, courses=9)))
    name = model.patterns.query("sign_of == 1")["pattern"].iloc[0]
    figure = model.plot.cohorts(name)
    rates = cohort_table(model.record).query(f"pattern == '{name}'")
    assert [text.get_text() for axes in figure.axes for text in axes.texts] == list(rates["cohort"])
    drawn = np.concatenate([axes.lines[-1].get_xdata() for axes in figure.axes])
    assert drawn == pytest.approx(100 * (rates["rate_much"] - rates["rate_little"]).to_numpy())


def test_the_auc_figure_has_the_model_and_both_baselines():
    by_horizon = evaluated("tricky")["splits"]["student"]["by_horizon"].values()
    drawn = fitted("tricky").plot.evaluation(evaluated("tricky")).axes[0].lines
    for line, name in zip(drawn, ["model", "patterns", "summaries"], strict=True):
        assert list(line.get_ydata()) == [results[name]["auc"] for results in by_horizon]


def test_the_head_shows_that_quizzes_go_with_finishing():
    changes = {effect.topic: effect.change for effect in head_effects(fitted("plain").record, 9)}
    assert changes['"quiz"'] < 0 < changes['"browse"']


def test_a_students_bars_keep_the_whole_of_their_log_odds():
    shown = texts(fitted("plain").plot.student(explanation([1.5, -0.75, *[0.1] * 12])))
    assert "83% probability of dropout = 1, at horizon 4" in " ".join(shown)
    assert {"reason 0", "+1.50", "−0.75", "4 smaller reasons", "+0.40"} <= set(shown)
    assert "learner-7" not in " ".join(shown)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda plot: plot.pattern("L0_C0_P9"), "no pattern called `L0_C0_P9`. The nearest is `L0_C0_P"),
        (lambda plot: plot.activity("evnt"), "The nearest is `event`"),
        (lambda plot: plot.hierarchy(), "one level"),
        (lambda plot: plot.cohorts("L0_C0_P0"), "no outcome rates of L0_C0_P0 for two cohorts"),
        (lambda plot: plot.head(0), "from 1 to 9"),
        (lambda plot: plot.student({"status": "scored"}), "Give a row of `model.explain"),
        (lambda plot: plot.student({"status": "left", "base": None}), "status is `left`"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(call, message):
    with pytest.raises(IDiscError, match=message):
        call(fitted("ntf").plot)


@pytest.mark.parametrize("label", [LONG, CHINESE[2], "x" * 90, "a/very/long/path_" * 5])
def test_wrapping_keeps_every_character_within_the_room(label):
    lines = wrap(label, 120)
    assert max(map(text_width, lines)) <= 120
    assert "".join(lines).replace(" ", "") == label.replace(" ", "")
