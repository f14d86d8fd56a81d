// Package traces defines the one table that every reprise command reads or writes, and stores it.
//
// A [Row] is one request and its reply. The metrics that reports share, such as [Row.TTFT], are its
// methods. A value that nobody reported is an invalid [Optional], or an empty string or slice.
//
// There are three ways to store rows:
//
//   - A [Recorder] appends rows to a folder as they happen, and survives a crash. It writes them to a
//     journal, which it later seals into a Parquet segment, and describes its work in a [Manifest].
//   - A [Builder] takes rows in any order, and makes a [Trace] of them without a folder.
//   - [Write] writes rows that are already in order as one Parquet file.
//
// [Open] reads a file or a folder, even one that is being recorded, as a [Trace]. [Trace.Rows] yields
// its rows in the order in which they were sent, and [Trace.Warnings] says what it lacks. [Merge] joins
// several traces, and [Trace.Trials] splits a run, which is the trace that a replay wrote. A [Scan] reads
// a large trace faster, and in less memory.
//
// Paths are local, here and in the other packages. Only the command copies to and from S3.
package traces
