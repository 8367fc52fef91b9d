import pytest


@pytest.fixture(params=[("true", "EXCEPTION"), ("false", "LEGACY")], ids=["ansi", "lenient"])
def any_sql_mode(spark, request):
    settings = dict(
        zip(["spark.sql.ansi.enabled", "spark.sql.legacy.timeParserPolicy"], request.param, strict=True)
    )
    before = {name: spark.conf.get(name) for name in settings}
    for name, value in settings.items():
        spark.conf.set(name, value)
    yield
    for name, value in before.items():
        spark.conf.set(name, value)
