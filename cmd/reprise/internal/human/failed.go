package human

// Failed counts the requests that failed, and sets apart those of them that were only rate limited.
func Failed(failed, rateLimited int64) string {
	text := Count(failed-rateLimited) + " failed"
	if rateLimited == 0 {
		return text
	}
	return Count(rateLimited) + " rate limited, " + text
}
