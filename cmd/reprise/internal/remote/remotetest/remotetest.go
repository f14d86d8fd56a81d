// Package remotetest serves an S3 bucket from memory, for tests that count, refuse or hold requests.
// The tests of cmd/reprise check the same code against a real store.
package remotetest

import (
	"bytes"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Bucket is the bucket s3://traces.
type Bucket struct {
	mu      sync.Mutex
	objects map[string]string
	// changes has a line for each request that changed an object.
	changes []string
	refuses bool
}

// Start serves a bucket with these objects on loopback, and points the environment at it.
func Start(t *testing.T, objects map[string]string) *Bucket {
	t.Helper()
	b := &Bucket{objects: map[string]string{}}
	maps.Copy(b.objects, objects)
	UseServer(t, b)
	return b
}

// UseServer points the environment at a handler on loopback, and takes away every source of keys.
func UseServer(t *testing.T, handler http.Handler) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL_S3", server.URL)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "missing"))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "missing"))
	for _, name := range []string{
		"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY",
		"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
	} {
		t.Setenv(name, "")
	}
}

// Refuse makes the bucket deny every request, or serve them again.
func (b *Bucket) Refuse(refuses bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refuses = refuses
}

// Objects returns the contents of each key.
func (b *Bucket) Objects() map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.objects)
}

// TakeChanges returns a line such as "PUT KEY" for each change since the last call, in order.
func (b *Bucket) TakeChanges() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	changes := b.changes
	b.changes = nil
	return changes
}

func (b *Bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A client that gave up reads no answer.
	b.mu.Lock()
	defer b.mu.Unlock()
	key := strings.TrimPrefix(r.URL.Path, "/traces/")
	content, exists := b.objects[key]
	w.Header().Set("ETag", `"0"`)
	switch {
	case b.refuses:
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Query().Has("list-type"):
		b.list(w, r.URL.Query().Get("prefix"))
	case r.Method == http.MethodPut:
		b.objects[key] = string(body)
		b.changes = append(b.changes, "PUT "+key)
	case r.Method == http.MethodDelete:
		delete(b.objects, key)
		b.changes = append(b.changes, "DELETE "+key)
		w.WriteHeader(http.StatusNoContent)
	case exists:
		http.ServeContent(w, r, key, time.Unix(1e9, 0), bytes.NewReader([]byte(content)))
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// list writes every key that has the prefix, as one page.
func (b *Bucket) list(w io.Writer, prefix string) {
	type object struct {
		Key  string
		Size int
	}
	var page struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []object
	}
	for _, key := range slices.Sorted(maps.Keys(b.objects)) {
		if strings.HasPrefix(key, prefix) {
			page.Contents = append(page.Contents, object{Key: key, Size: len(b.objects[key])})
		}
	}
	_ = xml.NewEncoder(w).Encode(page) // The client reports a page that was cut short.
}
