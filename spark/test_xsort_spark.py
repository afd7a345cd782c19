"""Runs the driver on real Spark, the main jobs with two executor processes on loopback.

It needs Go, Java and pyspark: python -m unittest discover spark
"""

import csv
import gzip
import io
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import pyspark

HERE = Path(__file__).resolve().parent
SPARK_HOME = Path(pyspark.__file__).parent
TWO_EXECUTORS = "local-cluster[2,1,1024]"  # slower to start than threads
LOOPBACK = ["--conf", "spark.ui.enabled=false", "--conf", "spark.driver.host=127.0.0.1"]
PARQUET_PARTS = ["--shards=4", "--parts=3", "--suffix=.parquet"]

# Has Spark write a table in many row groups, or check that "out" holds that table in order.
PARQUET_PEER = """
import sys
from pathlib import Path
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
table = spark.range(20000).selectExpr(
    "id * 7919 % 20011 as id", "cast(id / 8 as decimal(9,3)) as amount", "id / 7 as ratio",
    "timestamp_micros(id * 1000003) as at", "array(id, null) as list", "map('k', id) as map",
    "named_struct('s', if(id % 3 = 0, null, '')) as struct",
)
if sys.argv[1] == "write":
    table.write.option("parquet.block.size", 65536).parquet("in")
else:
    parts = [spark.read.parquet(str(path)) for path in sorted(Path("out").glob("part-*"))]
    assert all(part.dtypes == table.dtypes for part in parts)
    assert [row for part in parts for row in part.collect()] == sorted(table.collect())
"""

# A stand-in for xsort that runs the real one, and then spoils one task of each stage: it kills
# the task's Python worker in stage one, and itself in stage two, after damaging its output.
SABOTEUR = """#!/bin/sh
{real} "$@" || exit
for arg; do [ "$before" = -o ] && output=$arg; before=$arg; done
case "$*" in
*--byte-range*) mkdir {marks}/one 2>/dev/null && echo junk >"$output" && kill -9 $PPID ;;
*--part*) mkdir {marks}/two 2>/dev/null && echo junk >"$output" && kill -9 $$ ;;
esac
exit 0
"""


def table(seed: int, rows: int) -> bytes:
    """A table with skewed, repeated keys and quoted line breaks that look like rows."""
    rng = random.Random(seed)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["k", "v; $(touch hacked)", "note"])
    for n in range(rows):
        key = f"k{rng.randrange(rng.choice([3, 5000]))}"
        writer.writerow([key, rng.randrange(1000), rng.choice([f"row {n}", 'a\nk1,2,"b"\n'])])
    return text.getvalue().encode()


class ClusterTest(unittest.TestCase):
    bin: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.bin = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        build = ["go", "build", "-o", f"{cls.bin}/", "./cmd/xsort", "./cmd/xagg", "./cmd/xdiff"]
        subprocess.run(build, cwd=HERE.parent, env={**os.environ, "CGO_ENABLED": "0"}, check=True)

    def setUp(self) -> None:
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.dir / "out"

    def write(self, name: str, content: bytes) -> str:
        (self.dir / name).write_bytes(content)
        return name

    def call(self, *argv: str | Path) -> subprocess.CompletedProcess[bytes]:
        env = {
            **os.environ,
            "SPARK_HOME": str(SPARK_HOME),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "PYSPARK_PYTHON": sys.executable,
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # a quicker start
        }
        return subprocess.run(argv, cwd=self.dir, env=env, capture_output=True, timeout=300)

    def submit(self, *args: str | Path, status: int = 0, master: str = "local[2]") -> str:
        done = self.call(
            *(SPARK_HOME / "bin/spark-submit", "--master", master),
            *LOOPBACK,
            *(HERE / "xsort_spark.py", "--bin", self.bin, "-o", self.out, *args),
        )
        printed = (done.stdout + done.stderr).decode()
        self.assertEqual(done.returncode, status, printed[-4000:])
        return printed

    def alone(self, program: str, *args: str) -> bytes:
        done = self.call(self.bin / program, *args)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def parts(self, count: int, suffix: str = "") -> list[bytes]:
        names = [f"part-{j + 1:06}{suffix}" for j in range(count)]
        self.assertEqual(sorted(p.name for p in self.out.iterdir()), ["_SUCCESS", *names])
        return [(self.out / name).read_bytes() for name in names]

    def assert_same_table(self, parts: list[bytes], whole: bytes) -> None:
        header = whole[: whole.index(b"\n") + 1]
        for part in parts:
            self.assertTrue(part.startswith(header))
            self.assertLess(len(part), len(whole) * 0.7)
        self.assertTrue(header + b"".join(p[len(header) :] for p in parts) == whole, "rows differ")

    def test_sort_survives_killed_tasks(self) -> None:
        inputs = [self.write("b $(x) '.txt", table(1, 150_000)), self.write("a.txt", table(2, 999))]
        marks = self.dir / "marks"
        marks.mkdir()
        real = shlex.quote(str(self.bin / "xsort"))
        self.write("xsort", SABOTEUR.format(real=real, marks=shlex.quote(str(marks))).encode())
        (self.dir / "xsort").chmod(0o755)

        driver = ["--bin", ".", "--shards=4", "--parts=3"]
        self.submit("sort", *inputs, *driver, "--", "--by", "k", master=TWO_EXECUTORS)
        self.assertEqual(sorted(p.name for p in marks.iterdir()), ["one", "two"])
        self.assert_same_table(self.parts(3), self.alone("xsort", "--by", "k", *inputs))

    def test_aggregate(self) -> None:
        footer = b"Total,1,\n"
        packed = self.write("b.csv.gz", gzip.compress(table(4, 50_000) + footer))
        joined = b"# one\n" + table(3, 25_000) + b"# two\n" + table(7, 25_000) + footer
        inputs = [self.write("a.csv", joined), packed]
        value = "v; $(touch hacked)"
        options = ["--by", "k", "-a", f"count,sum:{value},median:{value},first:note"]
        options += ["--comm", "#", "--skip-foot", "1", "--repeated-h", "skip", "--quotes"]

        driver = ["--shards=12", "--parts=3", "--suffix=.gz"]
        self.submit("aggregate", *inputs, *driver, "--", *options, master=TWO_EXECUTORS)
        parts = [gzip.decompress(part) for part in self.parts(3, ".gz")]
        self.assert_same_table(parts, self.alone("xagg", *options, *inputs))

    def test_windows_and_whole_rows(self) -> None:
        inputs = [self.write("a.csv", table(9, 60_000)), self.write("b.csv", table(10, 999))]
        for name, options, parts in [
            ("window", ["--by", "k", "--order-by", "2:desc", "-w", "rank,lag:note,sum:2"], 3),
            ("distinct", ["--distinct"], 3),
            ("one task", ["--by", "k", "--tail", "2", "--keep-order"], 1),
        ]:
            self.out = self.dir / name
            self.submit("aggregate", *inputs, "--shards=4", "--parts=3", "--", *options)
            whole = self.alone("xagg", *options, *inputs)
            if parts == 1:
                self.assertTrue(self.parts(1) == [whole])
            else:
                self.assert_same_table(self.parts(parts), whole)

    def test_expressions_apply_once(self) -> None:
        name = self.write("in.csv", table(8, 20_000))
        rows = ["--where", "$2 > 100", "--let", "$2=$2 - 100", "--let", "size=length(note)"]
        for job, program, options in [
            ("sort", "xsort", ["--by", "size,k", "--drop", "size"]),
            ("aggregate", "xagg", ["--by", "k", "-a", "count,sum:2", "--having", "count > 1"]),
        ]:
            self.out = self.dir / job
            self.submit(job, name, "--shards=3", "--parts=1", "--", *rows, *options)
            self.assertTrue(self.parts(1) == [self.alone(program, *rows, *options, name)])

    def test_diff_and_apply(self) -> None:
        ids = range(40_000)
        old = self.write("old.csv", b"id,v,seen\n" + b"".join(b"%d,a,NA\n" % n for n in ids))
        shuffled = random.Random(9).sample(range(500, 40_500), len(ids))
        rows = b"".join(b"%s;%d;\n" % (b"a" if n % 9 else b'"b\n"', n) for n in shuffled)
        new = self.write("new.csv", b"exported today\nv;id;seen\n" + rows)
        options = ["--on", "id", "--new-skip", "1", "--old-null", "NA", "--with-old"]

        self.submit("diff", old, new, "--shards=5", "--parts=3", "--", *options)
        whole = self.alone("xdiff", *options, old, new)
        self.assert_same_table(self.parts(3), whole)

        self.out, changes = self.dir / "applied", self.write("changes.csv", whole)
        self.submit("diff", old, changes, "--shards=3", "--parts=2", "--", "--apply", "--on=id")
        snapshot = self.alone("xdiff", "--apply", "--on=id", old, changes)
        self.assert_same_table(self.parts(2), snapshot)

    def test_parquet_from_spark_and_back(self) -> None:
        self.write("peer.py", PARQUET_PEER.encode())
        peer = [f"{SPARK_HOME}/bin/spark-submit", "--master", "local[1]", *LOOPBACK, "peer.py"]
        self.assertEqual(self.call(*peer, "write").returncode, 0)

        self.submit("sort", *self.dir.glob("in/*.parquet"), *PARQUET_PARTS, "--", "--by", "id")
        self.parts(3, ".parquet")
        done = self.call(*peer, "check")
        self.assertEqual(done.returncode, 0, (done.stdout + done.stderr)[-4000:])

    def test_parquet_parts_must_agree(self) -> None:
        rows = b"".join(b"%d,1\n" % n for n in range(30_000))
        name = self.write("in.csv", b"k,v\n0,0.5\n" + rows)

        options = ["--by", "k", "-a", "sum:v"]
        printed = self.submit("aggregate", name, *PARQUET_PARTS, "--", *options, status=2)
        self.assertRegex(printed, r"(?m)^xagg: .*v_sum.*declare exact types")
        self.assertEqual(list(self.out.iterdir()), [])

    def test_limit_counts_over_the_whole_result(self) -> None:
        numbers = random.Random(5).sample(range(10**6), 50_000)
        name = self.write("numbers", b"".join(b"%d\n" % n for n in numbers))
        (self.dir / "tmp").mkdir()

        self.submit("sort", name, "--shards=3", "--", "-nr", "--lim", "10", "-Ttmp", "-S1b")
        self.assertEqual(self.parts(1), [b"".join(b"%d\n" % n for n in sorted(numbers)[:-11:-1])])

    def test_relative_paths_and_equal_files(self) -> None:
        inputs = [self.write(name, b"".join(b"%d\n" % n for n in range(5000))) for name in "ab"]
        options = ["-R", "--random-sou", self.write("salt", b"0123456789abcdef")]

        self.submit("sort", *inputs, "--shards=4", "--parts=2", "--", *options)
        self.assertTrue(b"".join(self.parts(2)) == self.alone("xsort", *options, *inputs))

    def test_stored_states_refuse_a_night_that_they_cover(self) -> None:
        night, options = self.write("night.csv", table(6, 5000)), ["--by", "k", "--count"]
        self.alone("xagg", *options, "--partial", night, "-o", "states")

        printed = self.submit("aggregate", "states", night, "--shards=4", "--", *options, status=2)
        self.assertIn("--allow-repeat", printed)

    def test_a_failed_command_fails_the_job(self) -> None:
        name = self.write("in.csv", b"k,v\n" + b"a,1\n" * 5000 + b"b,oops\n")

        printed = self.submit("aggregate", name, "--", "--by", "k", "-a", "sum:v", status=2)
        self.assertRegex(printed, r"(?m)^xagg: .*in\.csv.*oops")
        self.assertEqual(list(self.out.iterdir()), [])

    def test_an_abbreviated_option_is_refused_too(self) -> None:
        printed = self.submit("sort", self.write("in", b"k\n"), "--", "--rej", "bad", status=2)
        self.assertIn("--reject cannot be used", printed)
        self.assertFalse(self.out.exists())

    def test_manual(self) -> None:
        page = (HERE.parent / "docs" / "cluster.md").read_text()
        blocks = re.findall(r"(?s)```sh run-by=test_manual\n(.*?)```", page)
        sales = (HERE.parent / "testdata/sales.csv").read_bytes()
        header, *rows = sales.splitlines(keepends=True)
        self.write("sales.csv", sales)
        self.write("yesterday.csv", header + b"".join(rows[:-1]))
        (self.dir / "spark").symlink_to(HERE)
        submit = [str(SPARK_HOME / "bin/spark-submit"), "--master", "local[2]", *LOOPBACK]
        self.write("spark-submit", f'#!/bin/sh\nexec {shlex.join(submit)} "$@"\n'.encode())
        (self.dir / "spark-submit").chmod(0o755)
        path = f"PATH={self.dir}:{self.bin}:{os.environ['PATH']}"
        done = self.call("env", path, "sh", "-ec", "".join(blocks))
        self.assertEqual(done.returncode, 0, done.stderr[-4000:])

        def rows_of(folder: str) -> list[list[str]]:
            parts = sorted((self.dir / folder).glob("part-*"))
            return [row for p in parts for row in [*csv.reader(io.StringIO(p.read_text()))][1:]]

        self.assertEqual(len(rows_of("sorted")), len(rows))
        ours, theirs = ([(r[1], r[6]) for r in rows_of(f)] for f in ("sorted", "spark-sorted"))
        self.assertEqual(ours, theirs)
        self.assertEqual(rows_of("totals"), sorted(rows_of("spark-totals")))
        changes = self.alone("xsort", "--by", "id", "changes").splitlines(keepends=True)
        self.assertEqual(changes[1:], [b"insert,," + rows[-1]])

    def test_refusals(self) -> None:
        name = self.write("in.csv", b"k\n")
        for args, message in [
            (["-o", "out", "missing.csv"], b"is not a file"),
            (["-o", ".", name], b"is not an empty directory"),
            (["-o", "out", name, "--bin", "."], b"xsort was not found"),
        ]:
            done = self.call(sys.executable, HERE / "xsort_spark.py", "sort", *args)
            self.assertEqual(done.returncode, 2)
            self.assertIn(message, done.stderr)
        self.assertFalse(self.out.exists())
