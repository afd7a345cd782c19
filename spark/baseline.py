"""Spark's own sort and group-by of the benchmarks' sales table, to compare the driver with.

spark-submit baseline.py {sort,aggregate} SALES.csv DIR
"""

import sys

from pyspark.sql import SparkSession, functions

COLUMNS = (
    "id BIGINT, region STRING, customer STRING, product INT, "
    "day STRING, qty INT, amount DECIMAL(12,2), note STRING"
)


def main(job: str, sales: str, output: str) -> None:
    with SparkSession.builder.getOrCreate() as spark:
        rows = spark.read.csv(sales, schema=COLUMNS, header=True, escape='"')
        results = {
            "sort": rows.orderBy("region", functions.desc("amount")),
            "aggregate": rows.groupBy("customer").agg(
                functions.count("*"), functions.sum("amount"), functions.max("qty")
            ),
        }
        results[job].write.csv(output, header=True, escape='"')


if __name__ == "__main__":
    main(*sys.argv[1:])
