"""Sort or aggregate files on a Spark cluster with xsort and xagg.

    spark-submit xsort_spark.py sort sales.csv -o sorted -- --by region,amount:desc

Spark schedules and retries the tasks; the rows never enter it. Stage one turns each
shard of the input into a sorted raw file, and stage two merges one key range of all those
files into each part of the output. The inputs and the output directory must be on a file
system that the driver and every executor see under the same path.
"""

import argparse
import math
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext, SparkFiles

SHARD_BYTES = 4 << 30
PROGRAMS = {"sort": "xsort", "aggregate": "xagg"}

# Options that the driver sets itself, or that name one file for all tasks to fight over.
REFUSED = {
    "-o", "--output", "--shard", "--byte-range", "--cuts", "--part", "--partial", "--files0-from",
    "--reject", "--keep-runs", "--checkpoint", "--trace", "--explain", "-c", "-C", "--check",
}  # fmt: skip


class CommandError(Exception):
    """A command failed on an executor; the text is its own message."""


@dataclass(frozen=True)
class Shard:
    """Some whole rows of one input."""

    path: Path
    byte_range: str | None  # None for the whole file


@dataclass(frozen=True)
class Job:
    """What every task needs to know. Its methods run on the executors."""

    program: str
    options: Sequence[str]
    work: Path

    def cut(self, path: Path, pieces: int) -> list[Shard]:
        """Find the cuts of a file once: in quoted CSV that takes a scan from its start."""
        ranges = self.run("--cuts", str(pieces), str(path)).stdout.split() if pieces > 1 else []
        return [Shard(path, r) for r in ranges] or [Shard(path, None)]

    def stage(self, shard: Shard, run: str) -> str:
        """Make a shard's sorted rows, or its groups' states."""
        args = ["--partial"] if self.program == "xagg" else []
        if shard.byte_range:
            args += ["--byte-range", shard.byte_range]
        return self.produce(self.work / run, *args, "--to", "raw", str(shard.path))

    def merge(self, runs: Sequence[str], part: int, parts: int, target: Path) -> str:
        """Make one key range of the result. The order of the runs keeps a sort stable."""
        args = ["-m"] if self.program == "xsort" else []
        return self.produce(target, *args, "--part", f"{part}/{parts}", *runs)

    def produce(self, target: Path, *args: str) -> str:
        """Write target and return the command's notices.

        Each attempt has a file of its own, and all make the same rows, so it does no harm
        when Spark repeats a task or runs it twice at once.
        """
        attempt = self.work / f"{uuid.uuid4().hex}-{target.name}"
        notices = self.run("-o", str(attempt), *args).stderr
        if not target.exists():
            attempt.replace(target)
        attempt.unlink(missing_ok=True)
        return notices

    def run(self, *args: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [SparkFiles.get(self.program), *self.options, *args],
            cwd=self.work,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="backslashreplace",
            check=False,
        )
        if done.returncode != 0:
            last = done.stderr.strip().rpartition("\n")[2]
            raise CommandError(last or f"{self.program} ended with status {done.returncode}")
        return done


def names(options: Sequence[str]) -> set[str]:
    return {option.partition("=")[0] for option in options}


def execute(spark: SparkContext, args: argparse.Namespace, work: Path) -> None:
    spark.addFile(str(args.program))
    threads = spark.getConf().get("spark.task.cpus", "1")
    # A command's own defaults assume that it has the machine to itself. Later options win.
    job = Job(args.program.name, ["-S", "256M", "--parallel", threads, *args.options], work)

    sizes = [path.stat().st_size for path in args.inputs]
    wanted = args.shards or max(spark.defaultParallelism, math.ceil(sum(sizes) / SHARD_BYTES))
    pieces = [math.ceil(wanted * size / max(1, sum(sizes))) for size in sizes]
    files = spark.parallelize(list(zip(args.inputs, pieces, strict=True)), len(sizes))
    shards = files.flatMap(lambda file: job.cut(*file)).collect()

    runs = [f"{n:06}.raw" for n in range(len(shards))]
    first = spark.parallelize(list(zip(shards, runs, strict=True)), len(shards))
    sys.stderr.writelines(first.map(lambda task: job.stage(*task)).collect())

    # --limit counts over the whole result, which a part cannot see.
    parts = 1 if "--limit" in names(args.options) else args.parts or wanted
    targets = {j: args.output / f"part-{j:06}{args.suffix}" for j in range(1, parts + 1)}
    second = spark.parallelize(list(targets.items()), parts)
    sys.stderr.writelines(second.map(lambda t: job.merge(runs, t[0], parts, t[1])).collect())


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        usage="spark-submit xsort_spark.py {sort,aggregate} INPUT... -o DIR [options] "
        "-- [options of xsort or xagg]",
        description="Writes DIR/part-000001 and so on, in key order, and then DIR/_SUCCESS.",
    )
    add = parser.add_argument
    add("job", choices=PROGRAMS)
    add("inputs", metavar="INPUT", nargs="+", type=Path)
    add("-o", "--output", metavar="DIR", required=True, type=Path, help="new or empty")
    add("--shards", metavar="N", type=positive, help="default: one a core, or one per 4 GiB")
    add("--parts", metavar="N", type=positive, help="default: as many as --shards")
    add("--suffix", default="", help="of the parts; it chooses their format, as in .csv.gz")
    add("--bin", metavar="DIR", help="has the commands, built for the executors (default: PATH)")

    cut = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_args(argv[:cut])
    args.options = argv[cut + 1 :]
    args.inputs = [path.absolute() for path in args.inputs]
    args.output = args.output.absolute()

    if refused := names(args.options) & REFUSED:
        parser.error(f"{min(refused)} cannot be used on a cluster")
    for path in args.inputs:
        if not path.is_file():
            parser.error(f"{str(path)!r} is not a file")
    if args.output.exists() and (not args.output.is_dir() or any(args.output.iterdir())):
        parser.error(f"{str(args.output)!r} is not an empty directory")
    program = shutil.which(PROGRAMS[args.job], path=args.bin)
    if program is None:
        parser.error(f"{PROGRAMS[args.job]} was not found; name its directory with --bin")
    args.program = Path(program).absolute()
    return args


def main(argv: Sequence[str]) -> int:
    args = parse(argv)
    work = args.output / "_work"
    work.mkdir(parents=True)
    try:
        conf = SparkConf().setIfMissing("spark.app.name", args.program.name)
        with SparkContext(conf=conf) as spark:
            execute(spark, args, work)
    except Py4JJavaError as error:
        for part in args.output.glob("part-*"):
            part.unlink()
        # Spark hands over a task's exception only as text.
        message = re.search(rf"^{CommandError.__name__}: (.*)", str(error), re.MULTILINE)
        print(message[1] if message else error, file=sys.stderr)
        return 2
    finally:
        shutil.rmtree(work, ignore_errors=True)  # a straggler may still be writing there
    (args.output / "_SUCCESS").touch()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
