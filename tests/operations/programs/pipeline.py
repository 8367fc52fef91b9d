"""The whole pipeline, under serverless compute's refusals: python pipeline.py CONFIG AS_OF OUT ANSI"""

import json
import sys
from pathlib import Path

from idisc_spark import Contacts, IDisc, IDiscModel, publish
from idisc_spark.cli.session import command_session


def refuse_to_this_package(kind, *names):
    """pyspark itself still reads its settings."""

    def refusing(name, method):
        def refuse(*arguments, **options):
            if sys._getframe(1).f_globals["__name__"].startswith("idisc_spark"):
                raise RuntimeError(f"{name} is not supported on serverless compute")
            return method(*arguments, **options)

        return refuse

    for name in set(names) & set(dir(kind)):
        setattr(kind, name, refusing(name, getattr(kind, name)))


config, as_of, out, ansi = sys.argv[1:]
spark = command_session(verbose=False)
spark.conf.set("spark.sql.ansi.enabled", ansi)
spark.conf.set("spark.sql.legacy.timeParserPolicy", "EXCEPTION")
refuse_to_this_package(type(spark.conf), "set", "get", "unset")
refuse_to_this_package(type(spark.range(1)), "cache", "persist", "checkpoint", "localCheckpoint")

idisc = IDisc.from_config(config)
events, students = idisc.read(spark)
idisc.fit(events, students).save(f"{out}/model")
model = IDiscModel.load(f"{out}/model")
calls = students.where("enrolment_id < 20").selectExpr("enrolment_id", f"date_sub('{as_of}', 1) AS day")
lists = {"top": 3, "per": "course", "list": f"{out}/list.csv", "control": "20%"}
people = model.adjusted(person="person_id")
run = publish(
    people, events, students, out=f"{out}/scores", as_of=as_of, contacts=Contacts(calls, date="day"), **lists
)
table = f"scores_{ansi}"
for _ in range(2):
    publish(model, events, students, table=table, as_of=as_of)
results = {
    "version": spark.version,
    "connect": "connect" in type(spark).__module__,
    "table_rows": int(spark.table(table).count()),
    "saved": model.evaluate(events, students, top=3)["splits"]["saved"]["overall"]["model"]["auc"],
    "contacts": run.selection.contacts.used,
    "listed": idisc.evaluate_scores(events, students, f"{out}/scores")["impact"]["listed"]["people"],
    "splits": list(idisc.evaluate(events, students)["splits"]),
}
Path(out, "results.json").write_text(json.dumps(results))
