"""Words and tables for `evaluate --scores`: whom the lists found, and whether that helped."""

from collections.abc import Sized

from idisc_spark.report.accuracy import GROUPS_ARE_NO_EXPERIMENT, JsonObject
from idisc_spark.report.accuracy_groups import others_included
from idisc_spark.report.accuracy_tables import NO_VALUE, Table, horizons_to_show
from idisc_spark.report.style import format_percent, pluralize

from .section import Section

_MAX_GROUPS_SHOWN = 40


def published_lists_section(evaluation: JsonObject) -> Section:
    """Answer whether the lists helped, and tabulate them over the term, by night and by group."""
    impact, outcome = evaluation["impact"], f"“{evaluation['outcome']}”"
    if impact is None:
        verdict = "This cannot tell whether the lists helped, because they had no control group."
        details = [
            "Comparing those who were called with those who were not is no substitute. The two differ even "
            "if calls do nothing: for one thing, only those who had not yet left could be called. To find "
            "out next term, score with `--control`."
        ]
    else:
        verdict, *details = _impact_sentences(impact, outcome)
    unit = evaluation["unit"]
    nights = evaluation["by_night"]
    shown = {night: nights[night] for night in horizons_to_show(list(nights), None)}
    terms = (
        f"Precision is how many of the listed had the outcome {outcome}, and the base rate how many of all "
        "who were ranked had it. Reach is how many of those with that outcome were listed. Lead is the "
        "median time from being listed to leaving. These show whom the lists found, and not whether that "
        "helped: calls that work lower the precision. Over the term each person counts once, and has the "
        "outcome if they had it in a course for which they were listed or, if never listed, ranked. A dash "
        "stands for too few people."
    )
    tables = [
        _list_table("The lists over the term", "", {"everyone": evaluation["term"]}, unit, terms),
        _list_table("The lists by night", "night", shown, unit, _left_out(shown, nights, "night")),
    ]
    for column, groups in evaluation["by"].items():
        largest = sorted(groups, key=lambda name: -groups[name]["ranked"])[:_MAX_GROUPS_SHOWN]
        note = f"{GROUPS_ARE_NO_EXPERIMENT} {_left_out(largest, groups, 'group')}".strip()
        in_order = {name: groups[name] for name in sorted(largest)}
        table = _list_table(f"The lists by {column}", column, in_order, unit, note)
        tables.append(table._replace(summary=others_included(in_order)))
    return Section("Impact", "Did the lists help?", verdict, details, tables)


def _impact_sentences(impact: JsonObject, outcome: str) -> list[str]:
    """Return the verdict on a term that had a control group, and then the paragraphs that explain it."""
    listed, control = impact["listed"], impact["control"]
    if impact["difference"] is None:
        verdict = (
            f"Too few people to tell. Of those at enough risk for a list whose outcome is known, "
            f"{listed['people']:,} were listed and {control['people']:,} were in the control group."
        )
        return [verdict, *_impact_cautions(impact)]

    low, high = impact["interval"]
    if high < 0:
        answer = "Yes."
        fewest, likeliest, most = (-fall * listed["people"] for fall in (high, impact["difference"], low))
        meaning = (
            f"So about {likeliest:,.0f} of the listed were spared that outcome ({fewest:,.0f} to "
            f"{most:,.0f}). Lists that do nothing would get a yes in one term out of 40."
        )
    elif low > 0:
        answer = "No: the listed did worse."
        meaning = (
            "Lists that do nothing would get this answer in one term out of 40. Still, look at what was done "
            "with them, and check that every outcome was recorded alike."
        )
    else:
        answer = "No effect was shown."
        meaning = (
            "That does not show that the lists do nothing, as any effect in that interval fits this term."
        )
    verdict = (
        f"{answer} Of the {listed['people']:,} people who were listed, {format_percent(listed['rate'])} had "
        f"the outcome {outcome}, against {format_percent(control['rate'])} of the {control['people']:,} in "
        f"the control group. That is {_points(impact['difference'])} (95% interval: {_points(low)} to "
        f"{_points(high)})."
    )
    if impact["smallest_effect"] is None:
        power = "This many people are too few to show any effect reliably."
    else:
        power = (
            f"The smallest fall that this many people would show in four terms out of five is "
            f"{impact['smallest_effect'] * 100:.1f} points."
        )
    method = (
        "Everyone in both groups was at enough risk for a place on a list on some night, and chance alone "
        "decided who got it. Everyone who was listed counts, called or not, so this is the effect of the "
        "lists as they were used. Each person counts once, with the course that first put them that high."
    )
    return [verdict, f"{meaning} {power}", method, *_impact_cautions(impact)]


def _impact_cautions(impact: JsonObject) -> list[str]:
    """Say who is missing from the comparison, and what changed during the term."""
    cautions = []
    if impact["listed"]["unknown"] or impact["control"]["unknown"]:
        cautions.append(
            f"Left out, as their outcome is not known: {impact['listed']['unknown']:,} listed and "
            f"{impact['control']['unknown']:,} in the control group. If calls changed who has a known "
            "outcome, as when leavers are deleted from the roster, the comparison is not fair."
        )
    if impact["listed_without_control"]:
        cautions.append(
            f"Left out, as they were first listed on a night with no control group: "
            f"{impact['listed_without_control']:,}."
        )
    if len(impact["shares"]) > 1:
        shares = ", ".join(f"{share * 100:g}%" for share in impact["shares"])
        cautions.append(
            f"The control group's share changed ({shares}), so both rates are weighted to the same mix of "
            "those nights."
        )
    if impact["control_listed_later"]:
        cautions.append(
            f"{impact['control_listed_later']:,} of the control group were listed later, after `--control` "
            "or its seed changed. They still count as control, which makes any effect look smaller."
        )
    return cautions


def _list_table(title: str, heading: str, slices: JsonObject, unit: str, note: str) -> Table:
    """Give each of the `slices` a row. `heading` is that of the column with their names."""
    rows = [
        [
            heading,
            "ranked",
            "listed",
            "base rate",
            "precision (95%)",
            "reach (95%)",
            "lead",
            "outcome unknown",
        ]
    ]
    for name, figures in slices.items():
        periods = figures["lead"] and figures["lead"]["median_periods"]
        rows.append(
            [
                name,
                f"{figures['ranked']:,}",
                f"{figures['flagged']:,}",
                _percent(figures["base_rate"]),
                _percent(figures["precision"], figures["precision_interval"]),
                _percent(figures["reach"], figures["reach_interval"]),
                NO_VALUE if periods is None else pluralize(periods, unit),
                f"{figures['unknown']:,}",
            ]
        )
    return Table(title, rows, note)


def _points(difference: float) -> str:
    """Write a difference of two rates, as in "4.2 points lower"."""
    return f"{abs(difference) * 100:.1f} points {'lower' if difference < 0 else 'higher'}"


def _percent(share: float | None, interval: list[float] | None = None) -> str:
    if share is None:
        return NO_VALUE
    ends = f" ({format_percent(interval[0])} to {format_percent(interval[1])})" if interval else ""
    return format_percent(share) + ends


def _left_out(shown: Sized, everything: Sized, noun: str) -> str:
    count = len(everything) - len(shown)
    return f"The evaluation's file also has {pluralize(count, f'other {noun}')}." if count else ""
