"""Read a trace with DuckDB and pyarrow, print the same figures from each, and have DuckDB copy it."""

import glob
import json
import statistics
import sys

import duckdb
import pyarrow.parquet

pattern, copy = sys.argv[1] + "/*.parquet", sys.argv[2]

everything = duckdb.read_parquet(pattern)
everything.write_parquet(copy)
by_duckdb = everything.aggregate(
    "count(body::JSON), sum(input_tokens), sum(output_tokens), quantile_disc(chunk_ns[1], 0.5)"
).fetchall()[0]

table = pyarrow.parquet.ParquetDataset(glob.glob(pattern)).read()
table.validate(full=True)
by_arrow = [
    len([json.loads(body) for body in table["body"].to_pylist()]),
    sum(table["input_tokens"].to_pylist()),
    sum(table["output_tokens"].to_pylist()),
    statistics.median_low(chunks[0] for chunks in table["chunk_ns"].to_pylist() if chunks),
]
print(json.dumps({"duckdb": by_duckdb, "arrow": by_arrow}))
