package traces

import "time"

// formatVersion is the version of the stored format. It rises only when an older reader would misread
// a newer file, so adding a column does not change it.
const formatVersion = 1

// record is a stored row. seq is its writer's count, which orders rows that
// have the same time or none.
type record struct {
	Row
	seq int64
}

// recordBytes is about the size of a record, without what it points to.
const recordBytes = 1 << 10

// columns is the stored format, of Parquet files and journals alike. Names are
// promised for good: add columns, never rename one or change its meaning.
var columns = []column{
	stringColumn("id", func(r *record) *string { return &r.ID }).unique(),
	countColumn("seq", func(r *record) *int64 { return &r.seq }),
	boolColumn("simulated", func(r *record) *bool { return &r.Simulated }),
	boolColumn("predicted", func(r *record) *bool { return &r.Predicted }),

	clockColumn(sentAtColumn, UTCClock),
	clockColumn(sentOffsetColumn, RelativeClock),
	optionalColumn("due_ns", func(r *record) *Optional[time.Duration] { return &r.Time.Due }),
	optionalColumn("first_byte_ns", func(r *record) *Optional[time.Duration] { return &r.Time.FirstByte }),
	optionalColumn("first_token_ns", func(r *record) *Optional[time.Duration] { return &r.Time.FirstToken }),
	optionalColumn("first_answer_ns", func(r *record) *Optional[time.Duration] { return &r.Time.FirstAnswer }),
	optionalColumn("last_token_ns", func(r *record) *Optional[time.Duration] { return &r.Time.LastToken }),
	optionalColumn("end_ns", func(r *record) *Optional[time.Duration] { return &r.Time.End }),
	integersColumn(chunksColumn, func(r *record) *[]time.Duration { return &r.Time.Chunks }).rising(),
	boolColumn("slow_client", func(r *record) *bool { return &r.Time.SlowClient }),

	stringColumn("dialect", func(r *record) *Dialect { return &r.Request.Dialect }),
	stringColumn("path", func(r *record) *string { return &r.Request.Path }),
	stringColumn("model", func(r *record) *string { return &r.Request.Model }),
	stringsColumn("headers", func(r *record) *[]string { return &r.Request.Headers }),
	boolColumn("stream", func(r *record) *bool { return &r.Request.Stream }),
	optionalColumn("max_tokens", func(r *record) *Optional[int64] { return &r.Request.MaxTokens }),
	optionalColumn("request_bytes", func(r *record) *Optional[int64] { return &r.Request.Bytes }),
	stringColumn("body_omitted", func(r *record) *Omission { return &r.Request.Omitted }),
	boolColumn("synthetic_text", func(r *record) *bool { return &r.Request.Synthetic }),
	countColumn("salt_tokens", func(r *record) *int64 { return &r.Request.SaltTokens }),
	countColumn("redacted", func(r *record) *int64 { return &r.Request.Redacted }),

	countColumn("status", func(r *record) *int { return &r.Reply.Status }),
	stringColumn("outcome", func(r *record) *Outcome { return &r.Reply.Outcome }),
	stringColumn("error_kind", func(r *record) *ErrorKind { return &r.Reply.ErrorKind }),
	stringColumn("error", func(r *record) *string { return &r.Reply.Error }),
	countColumn("retries", func(r *record) *int { return &r.Reply.Retries }),
	stringColumn("finish_reason", func(r *record) *string { return &r.Reply.FinishReason }),
	countColumn("choices", func(r *record) *int { return &r.Reply.Choices }),
	optionalColumn("tool_calls", func(r *record) *Optional[int64] { return &r.Reply.ToolCalls }),
	optionalColumn("invalid_tool_calls", func(r *record) *Optional[int64] { return &r.Reply.InvalidToolCalls }),
	stringColumn("answer", func(r *record) *Answer { return &r.Reply.Answer }),
	stringColumn("sketch", func(r *record) *string { return &r.Reply.Sketch }).unique(),
	optionalColumn("reply_bytes", func(r *record) *Optional[int64] { return &r.Reply.TextBytes }),
	optionalColumn("input_tokens", func(r *record) *Optional[int64] { return &r.Reply.Usage.Input }),
	optionalColumn("output_tokens", func(r *record) *Optional[int64] { return &r.Reply.Usage.Output }),
	optionalColumn("cached_tokens", func(r *record) *Optional[int64] { return &r.Reply.Usage.Cached }),
	optionalColumn("reasoning_tokens", func(r *record) *Optional[int64] { return &r.Reply.Usage.Reasoning }),
	boolColumn("input_estimated", func(r *record) *bool { return &r.Reply.Usage.InputEstimated }),
	boolColumn("output_estimated", func(r *record) *bool { return &r.Reply.Usage.OutputEstimated }),
	boolColumn("tokens_hidden", func(r *record) *bool { return &r.Reply.TokensHidden }),
	optionalColumn("engine_queue_ns", func(r *record) *Optional[time.Duration] { return &r.Reply.Engine.Queue }),
	optionalColumn("engine_load_ns", func(r *record) *Optional[time.Duration] { return &r.Reply.Engine.Load }),
	optionalColumn("engine_prefill_ns", func(r *record) *Optional[time.Duration] { return &r.Reply.Engine.Prefill }),
	optionalColumn("engine_decode_ns", func(r *record) *Optional[time.Duration] { return &r.Reply.Engine.Decode }),
	optionalColumn("engine_total_ns", func(r *record) *Optional[time.Duration] { return &r.Reply.Engine.Total }),

	stringColumn("source_id", func(r *record) *string { return &r.Trial.SourceID }).unique(),
	countColumn("copy", func(r *record) *int { return &r.Trial.Copy }),
	stringColumn("workload", func(r *record) *string { return &r.Trial.Workload }),
	stringColumn("load", func(r *record) *string { return &r.Trial.Load }),
	optionalColumn("round", func(r *record) *Optional[int64] { return &r.Trial.Round }),
	optionalColumn("shard", func(r *record) *Optional[int64] { return &r.Trial.Shard }),
	stringColumn("phase", func(r *record) *Phase { return &r.Trial.Phase }),
	stringColumn("tool", func(r *record) *string { return &r.Trial.Tool }),
	stringColumn("source_answer", func(r *record) *Answer { return &r.Trial.SourceAnswer }),
	optionalColumn("source_input_tokens", func(r *record) *Optional[int64] { return &r.Trial.SourceInput }),
	optionalColumn("source_cached_tokens", func(r *record) *Optional[int64] { return &r.Trial.SourceCached }),
	stringColumn("replica", func(r *record) *string { return &r.Trial.Replica }),
	stringColumn("source_sketch", func(r *record) *string { return &r.Trial.SourceSketch }).unique(),

	stringColumn("session", func(r *record) *string { return &r.Order.Session }),
	stringColumn("agent", func(r *record) *string { return &r.Order.Agent }),
	stringsColumn("depends_on", func(r *record) *[]string { return &r.Order.DependsOn }).unique(),
	optionalColumn("think_ns", func(r *record) *Optional[time.Duration] { return &r.Order.Think }),
	stringColumn("session_hint", func(r *record) *string { return &r.Order.SessionHint }),
	stringColumn("agent_hint", func(r *record) *string { return &r.Order.AgentHint }),
	stringColumn("parent_hint", func(r *record) *string { return &r.Order.ParentHint }),
	stringsColumn("session_headers", func(r *record) *[]string { return &r.Order.SessionHeaders }),
	stringColumn("response_id", func(r *record) *string { return &r.Order.ResponseID }).unique(),
	stringColumn("previous_response_id", func(r *record) *string { return &r.Order.PreviousResponseID }).unique(),
	optionalColumn("system_hash", func(r *record) *Optional[uint64] { return &r.Order.SystemHash }).unsigned(),
	integersColumn("message_hashes", func(r *record) *[]uint64 { return &r.Order.MessageHashes }).unsigned(),
	optionalColumn("reply_hash", func(r *record) *Optional[uint64] { return &r.Order.ReplyHash }).unsigned(),

	stringColumn("prefix_scope", func(r *record) *string { return &r.Request.Prefix.Scope }),
	stringColumn("prefix_unit", func(r *record) *Unit { return &r.Request.Prefix.Unit }),
	countColumn("prefix_block_size", func(r *record) *int64 { return &r.Request.Prefix.BlockSize }),
	countColumn("prefix_length", func(r *record) *int64 { return &r.Request.Prefix.Length }),
	integersColumn("prefix_hashes", func(r *record) *[]uint64 { return &r.Request.Prefix.Hashes }).unsigned(),

	textColumn("reply", func(r *record) *[]byte { return &r.Reply.Message }),
	textColumn("body", func(r *record) *[]byte { return &r.Request.Body }),
}

const (
	sentAtColumn     = "sent_at"
	sentOffsetColumn = "sent_offset_ns"
	chunksColumn     = "chunk_ns"
)

// columnNamed finds a column by its stored name. It returns nil for one that a later version added.
func columnNamed(name string) *column {
	for i := range columns {
		if columns[i].name == name {
			return &columns[i]
		}
	}
	return nil
}
