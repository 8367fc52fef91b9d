"""The commands and their options."""

import argparse

from idisc_spark.records import VERSION


def build_parser() -> argparse.ArgumentParser:
    """Build the parser of `idisc`. The name of the command chosen is in its result's `command`."""
    parser = argparse.ArgumentParser(
        prog="idisc",
        description="How students who finish differ from those who drop out, and who is at risk.",
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, purpose: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("--verbose", action="store_true", help="show Spark's own logging")
        return command

    demo = add_command("demo", "simulate a term, fit, score and report")
    demo.add_argument("--out", default="idisc-demo", metavar="DIR", help="default: %(default)s")

    init = add_command("init", "print a config to start from")
    _add_set_option(init)
    init.add_argument("events", metavar="EVENTS", help="a path or a table")
    init.add_argument("students", metavar="STUDENTS", help="a path or a table")

    fit = add_command("fit", "learn patterns and heads from a finished term")
    _add_config_options(fit)
    fit.add_argument("--model", required=True, metavar="DIR", help="where to write model.json")
    fit.add_argument("--report", metavar="DIR", help="also cross-validate, and write the report there")

    score = add_command("score", "score every student on the roster")
    _add_config_options(score)
    score.add_argument("--model", required=True, metavar="DIR")
    sink = score.add_mutually_exclusive_group(required=True)
    sink.add_argument("--out", metavar="PATH", help="a Parquet data set, partitioned by as_of")
    sink.add_argument("--table", metavar="NAME", help="a catalog table")
    _add_top_options(score, "add `rank`, and flag the N most at risk")
    score.add_argument(
        "--list",
        metavar="PATH",
        help="write the flagged students as .xlsx, .csv or .html; {COLUMN} of --per gives a file for each",
    )
    score.add_argument(
        "--control", metavar="SHARE", help="keep this share of people, such as 20%%, off the lists all term"
    )
    score.add_argument(
        "--control-seed", type=int, default=0, metavar="N", help="draw another control group, for a new term"
    )
    score.add_argument(
        "--replace", action="store_true", help="drop stored students, or take over another job's places"
    )

    evaluate = add_command("evaluate", "cross-validate, or judge a saved model or published lists")
    _add_config_options(evaluate)
    evaluate.add_argument("--out", required=True, metavar="FILE.json")
    judged = evaluate.add_mutually_exclusive_group()
    judged.add_argument("--model", metavar="DIR", help="judge this model instead of cross-validating")
    judged.add_argument(
        "--scores",
        metavar="PATH_OR_TABLE",
        help="judge the lists that were published there, and their effect",
    )
    evaluate.add_argument("--against", metavar="DIR", help="set --model beside this older model")
    evaluate.add_argument(
        "--by", action="append", default=[], metavar="COLUMN", help="also slice by a roster column"
    )
    _add_top_options(evaluate, "also judge the lists of the N most at risk")

    compare = add_command("compare", "compare iDisc with five other factorizations")
    _add_config_options(compare)
    compare.add_argument("--out", required=True, metavar="FILE.json")

    report = add_command("report", "write report.html and its tables")
    report.add_argument("--model", required=True, metavar="DIR")
    report.add_argument("--out", required=True, metavar="DIR")
    report.add_argument("--evaluation", metavar="FILE.json", help="from `idisc evaluate`")
    report.add_argument("--paper", metavar="DIR", help="also write bare figures and compact tables there")
    report.add_argument("--comparison", metavar="FILE.json", help="from `idisc compare`, for --paper")
    report.add_argument("--config", metavar="CONFIG", help="take the title and the names from its [display]")
    report.add_argument(
        "--set", action="append", default=[], metavar="display.KEY=VALUE", help="give one of them; repeatable"
    )
    return parser


def _add_config_options(command: argparse.ArgumentParser) -> None:
    """Add CONFIG, --set and --as-of, which every command that runs a config's job takes."""
    command.add_argument("config", metavar="CONFIG", help="a TOML file")
    _add_set_option(command)
    command.add_argument(
        "--as-of", metavar="WHEN", help="count only periods complete before this (default: today)"
    )


def _add_set_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="SECTION.KEY=VALUE",
        help="override a setting; repeatable",
    )


def _add_top_options(command: argparse.ArgumentParser, purpose: str) -> None:
    """Add --top and --per, which choose the students most at risk. `purpose` starts the help of --top."""
    command.add_argument("--top", metavar="N", help=f"{purpose}; N is a number, or a share such as 5%%")
    command.add_argument(
        "--per", action="append", default=[], metavar="COLUMN", help="N for each value of a roster column"
    )
