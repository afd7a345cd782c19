"""Checks the commands against pyarrow and DuckDB, in both directions.

    python peers.py BIN

Each of those writes files in the ways that it can. The commands sort and copy them, and
both must then see the same types and values.
"""

import datetime as dt
import decimal
import json
import random
import subprocess
import sys
import tempfile
import unittest
import uuid
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

BIN = Path(sys.argv.pop(1)).absolute()
D = decimal.Decimal
decimal.getcontext().prec = 80


def run(command, *args):
    done = subprocess.run([BIN / command, *map(str, args)], capture_output=True, check=False)
    if done.returncode != 0:
        raise AssertionError(done.stderr.decode())
    return done.stdout.decode()


def table(rows, seed=1):
    """Every type, with nulls, and an id that shuffles the rows."""
    r = random.Random(seed)

    def maybe(make):
        return None if r.random() < 0.15 else make()

    def column(make, kind):
        return pa.array([maybe(make) for _ in range(rows)], kind)

    def word():
        return r.choice(["", "a", 'é,"\n', "x" * r.randrange(300), f"w{r.randrange(10**6)}"])

    def some(make):
        return [maybe(make) for _ in range(r.randrange(4))]

    def signed(bits):
        return lambda: r.randrange(-(2 ** (bits - 1)), 2 ** (bits - 1)) >> r.randrange(bits)

    def exact(digits, scale):
        return lambda: D(r.randrange(1 - 10**digits, 10**digits)).scaleb(-scale)

    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    columns = {
        "id": pa.array(r.sample(range(rows), rows), pa.int64()),
        "bool": column(lambda: r.random() < 0.5, pa.bool_()),
        "i8": column(signed(8), pa.int8()),
        "i32": column(signed(32), pa.int32()),
        "i64": column(signed(64), pa.int64()),
        "u32": column(lambda: r.randrange(2**32), pa.uint32()),
        "u64": column(lambda: r.randrange(2**64), pa.uint64()),
        "f32": column(lambda: r.choice([r.random(), -0.0, 1e30]), pa.float32()),
        "f64": column(lambda: r.choice([r.gauss(0, 9), -0.0, 5e-324, float("inf")]), pa.float64()),
        "d9": column(exact(9, 2), pa.decimal128(9, 2)),
        "d18": column(exact(18, 0), pa.decimal128(18, 0)),
        "d38": column(exact(38, 10), pa.decimal128(38, 10)),
        "day": column(lambda: r.randrange(-700_000, 2_900_000), pa.date32()),
        "clock": column(lambda: r.randrange(86_400_000_000), pa.time64("us")),
        "local": column(signed(42), pa.timestamp("ms")),
        "zoned": column(signed(52), pa.timestamp("us", "Europe/Oslo")),
        "text": column(word, pa.string()),
        "few": column(lambda: r.choice("abc"), pa.string()),
        "bytes": column(lambda: r.randbytes(r.randrange(9)), pa.binary()),
        "fixed": column(lambda: r.randbytes(5), pa.binary(5)),
        "nothing": pa.nulls(rows),
        "lists": column(lambda: some(lambda: some(signed(32))), pa.list_(pa.list_(pa.int64()))),
        "point": column(lambda: {"x": maybe(signed(16)), "tags": maybe(lambda: some(word))}, point),
        "map": column(
            lambda: [(k, maybe(r.random)) for k in "abc"[: r.randrange(4)]],
            pa.map_(pa.string(), pa.float64()),
        ),
    }
    made = pa.table(columns)
    return made.cast(made.schema.set(0, made.schema[0].with_nullable(False)))


DELTAS = {"id": "DELTA_BINARY_PACKED", "i32": "DELTA_BINARY_PACKED", "i64": "DELTA_BINARY_PACKED"}
DELTAS |= {"text": "DELTA_BYTE_ARRAY", "fixed": "DELTA_BYTE_ARRAY", "bool": "RLE"}
DELTAS |= {"bytes": "DELTA_LENGTH_BYTE_ARRAY", "point.tags.list.element": "DELTA_BYTE_ARRAY"}
STREAMS = dict.fromkeys(["i32", "i64", "f32", "f64", "fixed", "d38"], "BYTE_STREAM_SPLIT")
WAYS = [
    {"compression": "snappy", "row_group_size": 700},
    {"compression": "gzip", "data_page_version": "2.0", "data_page_size": 512},
    {"compression": "brotli", "use_dictionary": False, "write_page_checksum": True},
    {"compression": "lz4", "dictionary_pagesize_limit": 2000, "store_decimal_as_integer": True},
    {"compression": "zstd", "use_dictionary": False, "column_encoding": DELTAS},
    {"compression": "none", "use_dictionary": False, "column_encoding": STREAMS},
    {"data_page_version": "2.0", "use_dictionary": False, "column_encoding": DELTAS},
]


class Peers(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.theirs, self.ours, self.raw = (
            Path(directory.name, name) for name in ("theirs.parquet", "ours.parquet", "s.raw")
        )

    def check_duckdb(self):
        def types(path):
            return [c[:2] for c in duckdb.sql(f"describe from '{path}'").fetchall()]

        self.assertEqual(types(self.ours), types(self.theirs))
        differ = duckdb.sql(f"from '{self.theirs}' except all from '{self.ours}'")
        self.assertEqual(differ.count("*").fetchone(), (0,))

    def check_arrow(self, want):
        got = pq.read_table(self.ours, page_checksum_verification=True)
        self.assertEqual(got.schema, want.schema)
        for name in want.column_names:
            self.assertTrue(got[name].equals(want[name]), name)

    def test_every_encoding_and_codec_survives_a_spilled_sort(self):
        given = table(3000)
        for n, way in enumerate(WAYS):
            with self.subTest(way):
                pq.write_table(given, self.theirs, **way)
                run("xsort", "--by", "id", "-S", "64K", self.theirs, "-o", self.raw)
                codec = ["snappy", "zstd", "none"][n % 3]
                run("rawcat", self.raw, "--compress", codec, "-o", self.ours)
                self.check_arrow(pq.read_table(self.theirs).sort_by("id"))
                if n == 0:
                    self.check_duckdb()

    def test_each_type_sorts_by_its_values(self):
        given = table(1000).select(range(20))
        pq.write_table(given, self.theirs)
        for name in given.column_names:
            with self.subTest(name):
                run("xsort", "--by", f"{name}:desc", self.theirs, "-o", self.ours)
                self.check_arrow(given.sort_by([(name, "descending")]))
                group = pq.read_metadata(self.ours).row_group(0)
                place = given.column_names.index(name)
                self.assertEqual(group.sorting_columns, (pq.SortingColumn(place, True),))
                ours = group.column(place).statistics
                theirs = pq.read_metadata(self.theirs).row_group(0).column(place).statistics
                self.assertEqual(ours.null_count, theirs.null_count)
                self.assertEqual((ours.min_raw, ours.max_raw) if name[0] != "d" else ours.max,
                                 (theirs.min_raw, theirs.max_raw) if name[0] != "d" else theirs.max)

    def test_nested_values_print_as_json(self):
        given = table(500).select(["lists", "point", "map", "text", "u64"])
        pq.write_table(given, self.theirs)
        printed = run("rawcat", self.theirs, "--to", "jsonl").split("\n")[:-1]
        self.assertEqual([json.loads(r) for r in printed], given.to_pylist(maps_as_pydicts="strict"))

    def test_one_huge_row_group_is_read_in_pieces(self):
        rows = 600_000
        lists = pa.ListArray.from_arrays(range(0, 2 * rows + 1, 2), range(2 * rows))
        names = pa.array(None if n % 7 == 0 else f"n{n}" for n in range(rows))
        given = pa.table({"n": range(rows), "name": names, "list": lists})
        pq.write_table(given, self.theirs, row_group_size=rows)
        run("rawcat", "--parallel", 3, "-S", "128M", self.theirs, "-o", self.ours)
        self.check_arrow(pq.read_table(self.theirs))

    def test_long_values(self):
        texts = ["x" * n for n in (1, 40_000, 70_000, 2, 300_000, 1_500_000, 3)]
        given = pa.table({"n": range(7, 0, -1), "text": texts, "list": [[t] for t in texts[::-1]]})
        pq.write_table(given, self.theirs)
        run("xsort", "--by", "n", "-S", "128M", self.theirs, "-o", self.ours)
        self.check_arrow(pq.read_table(self.theirs).sort_by("n"))
        printed = run("rawcat", "-S", "128M", self.theirs, "--to", "jsonl").splitlines()
        self.assertEqual([json.loads(r) for r in printed], given.to_pylist())

    def test_a_thousand_columns(self):
        given = pa.table({f"c{c}": [r * c % 1009 for r in range(2000)] for c in range(1, 1001)})
        pq.write_table(given, self.theirs)
        run("xsort", "--by", "c7", "-S", "64M", self.theirs, "-o", self.ours)
        self.check_arrow(given.sort_by("c7"))

    def test_pages_that_do_not_fit_together(self):
        columns = ", ".join(f"n * {c} c{c}" for c in range(1, 70))
        query = f"select [n] l, repeat('x', if(n = 7, 90000, 1)) s, {columns} from range(130000) t(n)"
        duckdb.sql(f"copy ({query}) to '{self.theirs}'")
        run("rawcat", "-S", "64M", self.theirs, "-o", self.ours)
        self.check_arrow(pq.read_table(self.theirs))

    def test_int96(self):
        given = pa.table({"at": [dt.datetime(2024, 1, 31, 9, 30, 0, 5), dt.datetime(1900, 1, 1)]})
        pq.write_table(given, self.theirs, use_deprecated_int96_timestamps=True)
        self.assertEqual(run("xsort", self.theirs), "at\n1900-01-01T00:00:00\n2024-01-31T09:30:00.000005\n")
        run("rawcat", self.theirs, "-o", self.ours)
        self.check_arrow(pq.read_table(self.theirs))

    def test_a_struct_that_gains_a_field_reads_as_text(self):
        pq.write_table(pa.table({"s": [{"a": 1}]}), self.theirs)
        pq.write_table(pa.table({"s": [{"a": 2, "b": "x"}]}), self.ours)
        for files in (self.theirs, self.ours), (self.ours, self.theirs):
            printed = run("xsort", "--types", "s:text", "--by", "s", "--to", "jsonl", *files).splitlines()
            self.assertEqual([json.loads(json.loads(r)["s"]) for r in printed], [{"a": 1}, {"a": 2, "b": "x"}])

    def test_a_column_of_only_nulls_suits_any_type(self):
        pq.write_table(pa.table({"id": [1], "z": pa.nulls(1)}), self.theirs)
        pq.write_table(pa.table({"id": [2], "z": [D("1.25")]}), self.ours)
        for files in (self.theirs, self.ours), (self.ours, self.theirs):
            self.assertEqual(run("xsort", "--by", "id", *files), "id,z\n1,\n2,1.25\n")
            self.assertEqual(run("xagg", "-a", "sum:z", *files), "z_sum\n1.25\n")

    def test_files_of_duckdb(self):
        query = f"""select n, uuid '{uuid.UUID(int=7)}' u, interval (n) day i, (n / 7)::float f,
            'v' || n % 9 s, n::hugeint h, [{{'a': n, 'm': map([n], ['x'])}}] l, '{{"a":1}}'::json j,
            'b'::enum('a', 'b') e, make_timestamp_ns(n * 1001) t, n::decimal(30, 4) d
            from range(5000) t(n)"""
        for version in "v1", "v2":
            with self.subTest(version):
                duckdb.sql(f"copy ({query}) to '{self.theirs}' (parquet_version {version})")
                run("xsort", "--by", "n:desc", self.theirs, "-o", self.ours)
                self.check_duckdb()

    def test_split_folders(self):
        values = ["a", "", "a b+c", "é", "../x", "NULL", None, "007", "x.", "%41", "a=b:"]
        given = pa.table({"k": values, "v": range(len(values))})
        pq.write_table(given, self.theirs)
        run("rawcat", "--split-by", "k", self.theirs, "-o", self.ours)
        by_duckdb = duckdb.sql(f"select k from '{self.ours}/*/*.parquet' order by v").fetchall()
        self.assertEqual([k for (k,) in by_duckdb], values)
        by_arrow = pq.read_table(self.ours, partitioning=ds.partitioning(given.select(["k"]).schema, flavor="hive"))
        self.assertEqual(by_arrow.sort_by("v")["k"].to_pylist(), values)

        folders = self.raw.with_name("duckdb"), self.raw.with_name("arrow")
        duckdb.sql(f"copy (from '{self.theirs}') to '{folders[0]}' (format parquet, partition_by k)")
        pq.write_to_dataset(given, folders[1], partition_cols=["k"])
        for folder in folders:
            printed = run("xsort", "--by", "v", "--to", "jsonl", folder).splitlines()
            self.assertEqual([json.loads(r) for r in printed], given.to_pylist())

    def test_text_gets_its_types(self):
        text = self.theirs.with_suffix(".csv")
        text.write_text("zip,n,p,f,ok,day,at\n007,-1,1.50,0.25,true,2024-02-29,2024-01-31T09:30:00Z\n1,,2.00,3,false,,\n")
        run("rawcat", "--types", "auto", text, "-o", self.ours)
        described = duckdb.sql(f"describe from '{self.ours}'").fetchall()
        want = ["VARCHAR", "BIGINT", "DECIMAL(18,2)", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP WITH TIME ZONE"]
        self.assertEqual([c[1] for c in described], want)
        first = ["007", -1, D("1.50"), 0.25, True, dt.date(2024, 2, 29), dt.datetime(2024, 1, 31, 9, 30, tzinfo=dt.UTC)]
        self.assertEqual(list(pq.read_table(self.ours).to_pylist()[0].values()), first)


unittest.main()
