"""Sort, aggregate or compare files on a Spark cluster with xsort, xagg and xdiff.

    spark-submit xsort_spark.py sort sales.csv -o sorted -- --by region,amount:desc

Spark schedules and retries the tasks; the rows never enter it. Stage one turns each
shard of the input into a sorted raw file, and stage two merges one key range of all those
files into each part of the output. The inputs and the output directory must be on a file
system that the driver and every executor see under the same path.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext, SparkFiles

SHARD_BYTES = 4 << 30
PROGRAMS = {"sort": "xsort", "aggregate": "xagg", "diff": "xdiff"}
RAW_MAGIC = b"\x89xsraw\r\n"

# Options that the driver sets itself, or that ask for something other than the job.
REFUSED = {
    "shard", "byte-range", "cuts", "part", "partial", "explain", "check", "check-quiet",
    "help", "version", "man", "completion", "echo-options", "exit-code",
}  # fmt: skip
# The options with a path that all tasks can share. Over any other they would fight.
SHARED_PATHS = {"temp-dir", "random-source"}
# The options that act on rows as they are read, and those that act on the result.
FIRST_STAGE = {"where", "let"}
SECOND_STAGE = {"having", "select", "drop"}
# These describe the input. A --let can make them untrue of the runs, which record what holds.
DESCRIBE_INPUT = {"types", "null", "lines", "zero-terminated"}
# The options with which xagg writes rows. A shard can drop those that the first three pass over.
THINNING = {"distinct", "head", "tail"}
WRITES_ROWS = THINNING | {"repeated", "unique", "window"}
EVERY_ROW = f"--head={2**63 - 1}"
# xdiff's options that are not about reading: those for stage two, and those for both stages.
COMPARING = {"on", "ignore", "union", "with-old", "apply", "to", "select", "drop"}
RESOURCES = {
    "memory", "temp-dir", "temp-limit", "compress", "parallel", "batch-size", "stats", "progress",
}  # fmt: skip
SIDES = ("old", "new")
REPEATABLE = {"where", "let", "types", "null"}


class CommandError(Exception):
    """A command failed on an executor; the text is its own message."""


class UsageError(Exception):
    """The command's options cannot be used on a cluster."""


@dataclass(frozen=True)
class Option:
    """An option as the command understood it. An operand has no name."""

    name: str
    kind: str  # what the command's help calls the value
    value: str

    def for_tasks(self) -> str:
        """Spell the option so that it means the same in any directory."""
        is_path = self.kind in ("FILE", "DIR")
        if not self.name:
            raise UsageError(f"{self.value!r} is no option; name the inputs before --")
        if self.name in REFUSED or (is_path and self.name not in SHARED_PATHS):
            raise UsageError(f"--{self.name} cannot be used on a cluster")
        return f"--{self.name}={Path(self.value).absolute() if is_path else self.value}"


def call(program: str, args: Sequence[str], cwd: Path | None = None) -> tuple[str, str]:
    """Run a command on an executor, and return its stdout and stderr."""
    done = subprocess.run(
        [SparkFiles.get(program), *args],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    notices = done.stderr.decode(errors="backslashreplace")
    if done.returncode != 0:
        last = notices.strip().rpartition("\n")[2]
        raise CommandError(last or f"{program} ended with status {done.returncode}")
    return os.fsdecode(done.stdout), notices


def read_options(program: str, words: Sequence[str]) -> list[Option]:
    """Have the command read its own options: only it knows their abbreviations and values."""
    fields = call(program, ["--echo-options", *words])[0].split("\0")[:-1]
    return [Option(*fields[i : i + 3]) for i in range(3, len(fields), 3)]


@dataclass(frozen=True)
class Shard:
    """Some whole rows of one input."""

    path: Path
    byte_range: str | None  # None for the whole file


@dataclass(frozen=True)
class Job:
    """What every task needs to know. Its methods run on the executors."""

    program: str
    first_options: Sequence[str]
    second_options: Sequence[str]
    work: Path
    reads_raw: bool
    makes_states: bool

    def cut(self, path: Path, pieces: int) -> list[Shard]:
        """Find the cuts of a file once: in quoted CSV that takes a scan from its start."""
        args = [*self.first_options, "--cuts", str(pieces), str(path)]
        ranges = call(self.program, args, self.work)[0].split() if pieces > 1 else []
        return [Shard(path, r) for r in ranges] or [Shard(path, None)]

    def stage(self, shard: Shard, run: str) -> str:
        """Make a shard's sorted rows, or its groups' states."""
        args = [*self.first_options, *(["--partial"] if self.makes_states else [])]
        if shard.byte_range:
            args += ["--byte-range", shard.byte_range]
        return self.produce(self.work / run, *args, "--to", "raw", str(shard.path))

    def merge(self, runs: Sequence[str], part: int, parts: int, target: Path) -> str:
        """Make one key range of the result. The order of the runs keeps a sort stable."""
        args = [*self.second_options, "-m" if self.program == "xsort" else "--sorted=false"]
        # Equal files of rows would look like one file staged twice. Raw inputs may truly repeat.
        if not self.reads_raw:
            args.append("--allow-repeat")
        return self.produce(target, *args, "--part", f"{part}/{parts}", *runs)

    def whole(self, options: Sequence[str], inputs: Sequence[Path], target: Path) -> str:
        """Make all of the result from the inputs themselves."""
        return self.produce(target, *options, *map(str, inputs))

    def check_types(self, parts: Sequence[Path]) -> None:
        """Fail unless the Parquet parts can be read as one table: values can decide a type."""
        program = "xsort" if self.program == "xdiff" else self.program
        job = ["--count"] if program == "xagg" else []
        try:
            call(program, [*job, "--cuts=1", *map(str, parts)])
        except CommandError as error:
            advice = "declare exact types with --types, or use --parts 1"
            raise CommandError(f"{str(error).partition('; give')[0]}; {advice}") from None

    def produce(self, target: Path, *args: str) -> str:
        """Write target and return the command's notices.

        Each attempt has a file of its own, and all make the same rows, so it does no harm
        when Spark repeats a task or runs it twice at once.
        """
        attempt = self.work / f"{uuid.uuid4().hex}-{target.name}"
        _, notices = call(self.program, [*args, "-o", str(attempt)], self.work)
        if not target.exists():
            attempt.replace(target)
        attempt.unlink(missing_ok=True)
        return notices


def is_raw(path: Path) -> bool:
    with path.open("rb") as file:
        return ".raw" in path.suffixes or file.read(len(RAW_MAGIC)) == RAW_MAGIC


def part_path(args: argparse.Namespace, part: int) -> Path:
    return Path(args.output, f"part-{part:06}{args.suffix}")


def names_of(options: Sequence[Option]) -> set[str]:
    """Return the names of the options, without the switches that were turned off."""
    return {option.name for option in options if option.kind or option.value != "false"}


def writes_rows(program: str, names: set[str]) -> bool:
    return program == "xagg" and bool(names & WRITES_ROWS) and "count" not in names


def has_key_ranges(program: str, names: set[str]) -> bool:
    """Tell whether stage one can put the rows in the order of the result's groups."""
    keyed = "by" in names or "distinct" in names
    return not writes_rows(program, names) or (keyed and "keep-order" not in names)


def first_stage(program: str, options: Sequence[Option]) -> list[str]:
    """Return the options that leave all that a part may need of a shard, in key order."""
    names, later, more = names_of(options), set(SECOND_STAGE), []
    if program == "xagg" and (not names & THINNING or "order-by" in names):
        later |= WRITES_ROWS | {"order-by"}
        more = [EVERY_ROW] if writes_rows(program, names) else []
    return [option.for_tasks() for option in options if option.name not in later] + more


def side_options(options: Sequence[Option], side: str) -> list[Option]:
    """Turn xdiff's options into those with which xsort sorts one of its inputs."""
    first, last = [], []
    for option in options:
        prefix, _, name = option.name.partition("-")
        if option.name == "on":
            first.append(replace(option, name="by"))
        elif prefix == side and name in REPEATABLE:
            first.append(replace(option, name=name))
        elif prefix == side:  # it wins over the plain option
            last.append(replace(option, name=name))
        elif prefix not in SIDES and option.name not in COMPARING | {"sorted"}:
            first.append(option)
    return first + last


@dataclass(frozen=True)
class Cluster:
    """Runs the stages of a job. Its methods are for the driver."""

    spark: SparkContext
    args: argparse.Namespace
    work: Path

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.args.inputs)

    def shards(self) -> int:
        by_size = math.ceil(self.size() / SHARD_BYTES)
        return self.args.shards or max(self.spark.defaultParallelism, by_size)

    def defaults(self) -> list[str]:
        """A command's own defaults assume that it has the machine to itself. Later options win."""
        return ["-S", "256M", "--parallel", self.spark.getConf().get("spark.task.cpus", "1")]

    def spell(self, options: Iterable[Option]) -> list[str]:
        return self.defaults() + [option.for_tasks() for option in options]

    def run_whole(self, job: Job, options: Sequence[Option]) -> None:
        """Make the result in one task."""
        own, inputs = self.spell(options), self.args.inputs
        self.work.mkdir(parents=True)
        only = self.spark.parallelize([part_path(self.args, 1)], 1)
        sys.stderr.writelines(only.map(lambda target: job.whole(own, inputs, target)).collect())

    def stage(self, job: Job, inputs: Sequence[Path], folder: str = ".") -> list[str]:
        """Turn the inputs into runs in a folder of the work directory, and return their names."""
        (self.work / folder).mkdir(parents=True)
        per_byte = self.shards() / max(1, self.size())
        cuts = [(path, math.ceil(per_byte * path.stat().st_size)) for path in inputs]
        files = self.spark.parallelize(cuts, len(cuts))
        shards = files.flatMap(lambda file: job.cut(*file)).collect()

        runs = [str(Path(folder, f"{n:06}.raw")) for n in range(len(shards))]
        tasks = self.spark.parallelize(list(zip(shards, runs, strict=True)), len(shards))
        sys.stderr.writelines(tasks.map(lambda task: job.stage(*task)).collect())
        return runs

    def merge(self, job: Job, runs: Sequence[str], parts: int | None = None) -> None:
        count = parts or self.args.parts or self.shards()
        targets = [(j, part_path(self.args, j)) for j in range(1, count + 1)]
        tasks = self.spark.parallelize(targets, count)
        sys.stderr.writelines(tasks.map(lambda t: job.merge(runs, t[0], count, t[1])).collect())
        if count > 1 and self.args.suffix.lower().endswith(".parquet"):
            self.spark.parallelize([[path for _, path in targets]], 1).foreach(job.check_types)


def diff(cluster: Cluster, options: Sequence[Option]) -> None:
    """Sort each side into a folder of runs, and compare one key range of both in each part."""
    comparing = cluster.spell(o for o in options if o.name in COMPARING | RESOURCES)
    sorting = [cluster.spell(side_options(options, side)) for side in SIDES]
    for side, path, own in zip(SIDES, cluster.args.inputs, sorting, strict=True):
        job = Job("xsort", own, [], cluster.work, is_raw(path), makes_states=False)
        cluster.stage(job, [path], side)
    job = Job("xdiff", [], comparing, cluster.work, reads_raw=True, makes_states=False)
    cluster.merge(job, SIDES)


def execute(spark: SparkContext, args: argparse.Namespace, work: Path) -> None:
    for path in args.programs:
        spark.addFile(str(path))
    program = PROGRAMS[args.job]
    # The command is built for the executors, so the driver may be unable to run it.
    words = spark.parallelize([args.options], 1)
    options = words.flatMap(lambda given: read_options(program, given)).collect()
    cluster = Cluster(spark, args, work)
    if args.job == "diff":
        diff(cluster, options)
        return

    names = names_of(options)
    first_only = FIRST_STAGE | (DESCRIBE_INPUT if "let" in names else set())
    job = Job(
        program,
        cluster.defaults() + first_stage(program, options),
        cluster.spell(option for option in options if option.name not in first_only),
        work,
        any(is_raw(path) for path in args.inputs),
        program == "xagg" and not writes_rows(program, names),
    )
    if not has_key_ranges(program, names):
        cluster.run_whole(job, options)
        return
    # --limit counts over the whole result, which a part cannot see.
    cluster.merge(job, cluster.stage(job, args.inputs), 1 if "limit" in names else None)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        usage="spark-submit xsort_spark.py {sort,aggregate,diff} INPUT... -o DIR [options] "
        "-- [options of xsort, xagg or xdiff]",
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

    for path in args.inputs:
        if not path.is_file():
            parser.error(f"{str(path)!r} is not a file")
    if args.output.exists() and (not args.output.is_dir() or any(args.output.iterdir())):
        parser.error(f"{str(args.output)!r} is not an empty directory")
    if args.job == "diff" and len(args.inputs) != len(SIDES):
        parser.error("diff takes two inputs, OLD and NEW")
    args.programs = []
    for name in [PROGRAMS[args.job], *(["xsort"] if args.job == "diff" else [])]:
        program = shutil.which(name, path=args.bin)
        if program is None:
            parser.error(f"{name} was not found; name its directory with --bin")
        args.programs.append(Path(program).absolute())
    return args


def main(argv: Sequence[str]) -> int:
    args = parse(argv)
    work = args.output / "_work"
    try:
        conf = SparkConf().setIfMissing("spark.app.name", PROGRAMS[args.job])
        with SparkContext(conf=conf) as spark:
            execute(spark, args, work)
    except UsageError as error:
        print(f"{Path(__file__).name}: {error}", file=sys.stderr)
        return 2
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
