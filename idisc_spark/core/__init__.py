"""The mathematics, on numpy and scipy. Nothing here imports pyspark."""
