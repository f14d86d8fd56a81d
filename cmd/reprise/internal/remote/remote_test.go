package remote

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/cmd/reprise/internal/remote/remotetest"
	"github.com/reprise/reprise/internal/testenv"
)

func open(t *testing.T, address string) Place {
	t.Helper()
	place, err := Open(address)
	testenv.Check(t, err)
	return place
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestAddresses(t *testing.T) {
	remotetest.Start(t, nil)
	for address, want := range map[string]string{
		"s3://traces":          "s3://traces",
		"S3://traces/prod/":    "s3://traces/prod",
		"s3://traces//a b/c//": "s3://traces/a b/c",
	} {
		got := open(t, address).String()
		if !Is(address) || got != want {
			t.Errorf("%s: got %s, want the remote %s", address, got, want)
		}
	}
	for address, want := range map[string]string{
		"s3://":                       "s3://BUCKET/PATH",
		"s3://user:hunter2@traces/x":  "s3://BUCKET/PATH",
		"s3://traces/prod/../../else": "leads out of the bucket",
	} {
		_, err := Open(address)
		if !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", address, err, want)
		}
	}
}

func TestOnlyANamedRoleAddsTheProviderOfRoles(t *testing.T) {
	remotetest.Start(t, nil)
	without := len(credentialProviders())
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", filepath.Join(t.TempDir(), "token"))
	with := len(credentialProviders())
	if without != 2 || with != 3 {
		t.Errorf("got %d providers without a role and %d with one, want 2 and 3", without, with)
	}
}

func TestObjectsAndFoldersAreToldApart(t *testing.T) {
	remotetest.Start(t, map[string]string{"prod/a.parquet": "rows"})
	for _, test := range []struct {
		address            string
		isObject, isFolder bool
	}{
		{address: "s3://traces/prod/a.parquet", isObject: true},
		{address: "s3://traces/prod", isFolder: true},
		{address: "s3://traces", isFolder: true},
		{address: "s3://traces/pro"},
	} {
		place := open(t, test.address)
		isObject, err := place.Exists(t.Context())
		testenv.Check(t, err)
		isFolder := place.IsFolder(t.Context())
		if isObject != test.isObject || isFolder != test.isFolder {
			t.Errorf("got object %v and folder %v, want %+v", isObject, isFolder, test)
		}
	}
}

func TestFetchCopiesOnlyWantedFilesInsideItsFolder(t *testing.T) {
	remotetest.Start(t, map[string]string{
		"prod/a.parquet":        "rows",
		"prod/manifests/m.json": "{}",
		"prod/unwanted":         "",
		"prod/folder/":          "",
		"prod/../outside":       "",
		"production/b.parquet":  "",
	})
	dir := t.TempDir()
	wanted := func(name string) bool { return name != "unwanted" }
	names, err := open(t, "s3://traces/prod").Fetch(t.Context(), filepath.Join(dir, "copy"), wanted)
	testenv.Check(t, err)
	wantList(t, "names", names, "a.parquet", "manifests/m.json")
	wantList(t, "files", remotetest.ListFiles(t, dir), "copy/a.parquet", "copy/manifests/m.json")

	file := filepath.Join(dir, "one")
	names, err = open(t, "s3://traces/prod/a.parquet").Fetch(t.Context(), file, wanted)
	testenv.Check(t, err)
	wantList(t, "the name of one object", names, ".")
	wantList(t, "its content", []string{string(testenv.Read(t, file))}, "rows")
}

func TestARefusalSaysToCheckTheKeys(t *testing.T) {
	remotetest.Start(t, nil).Refuse(true)
	_, err := open(t, "s3://traces/prod").Fetch(t.Context(), t.TempDir(), nil)
	const want = "s3://traces/prod: AccessDenied; check AWS_ACCESS_KEY_ID"
	if !strings.HasPrefix(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func newMirror(t *testing.T) *Mirror {
	t.Helper()
	mirror, err := NewMirror(open(t, "s3://traces/runs"), t.TempDir())
	testenv.Check(t, err)
	return mirror
}

func push(t *testing.T, mirror *Mirror) (heldBack bool) {
	t.Helper()
	heldBack, err := mirror.Push(t.Context())
	testenv.Check(t, err)
	return heldBack
}

func TestAMirrorTakesOnlyAFolderOfItsOwn(t *testing.T) {
	remotetest.Start(t, nil)
	dir := t.TempDir()
	testenv.Check(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	_, err := NewMirror(open(t, "s3://traces/a"), dir)
	testenv.Check(t, err)
	remotetest.WriteFiles(t, dir, "1.parquet")
	_, err = NewMirror(open(t, "s3://traces/a"), dir)
	testenv.Check(t, err)
	_, err = NewMirror(open(t, "s3://traces/b"), dir)
	if !strings.Contains(fmt.Sprint(err), "a folder of its own") {
		t.Errorf("got %v, want a refusal of another place's folder", err)
	}
}

func TestPushSendsEachVersionOnceAndManifestsLast(t *testing.T) {
	bucket := remotetest.Start(t, nil)
	mirror := newMirror(t)
	remotetest.WriteFiles(t, mirror.Dir, "a/manifests/w.json", "a/w-1.parquet", "a/metrics/w.jsonl", "a/logs/w.log",
		"a/profiles/w/p.sqlite", "a/journal/w-2.journal", "a/manifests/w.json.tmp", "capture.key")
	if !push(t, mirror) {
		t.Error("the profile was not reported as held back")
	}
	wantList(t, "the first push", bucket.TakeChanges(),
		"PUT runs/a/logs/w.log", "PUT runs/a/metrics/w.jsonl", "PUT runs/a/w-1.parquet", "PUT runs/a/manifests/w.json")

	push(t, mirror)
	wantList(t, "a push without changes", bucket.TakeChanges())

	testenv.Check(t, os.WriteFile(mirror.local("a/manifests/w.json"), []byte("new"), 0o600))
	mirror.Profiles = true
	if push(t, mirror) {
		t.Error("a profile was held back although profiles are allowed")
	}
	wantList(t, "the last push", bucket.TakeChanges(), "PUT runs/a/profiles/w/p.sqlite", "PUT runs/a/manifests/w.json")
}

func TestDrainDeletesASegmentOnlyOnceItIsUploaded(t *testing.T) {
	bucket := remotetest.Start(t, nil)
	mirror := newMirror(t)
	mirror.Drain = true
	remotetest.WriteFiles(t, mirror.Dir, "manifests/w.json", "w-1.parquet")
	bucket.Refuse(true)
	if _, err := mirror.Push(t.Context()); err == nil {
		t.Error("a refused push reported no error")
	}
	wantList(t, "after a refusal", remotetest.ListFiles(t, mirror.Dir),
		"destination", "manifests/w.json", "w-1.parquet")
	bucket.Refuse(false)
	push(t, mirror)
	wantList(t, "after the upload", remotetest.ListFiles(t, mirror.Dir), "destination", "manifests/w.json")
	wantList(t, "the object", []string{bucket.Objects()["runs/w-1.parquet"]}, "w-1.parquet")
}

func TestAResumedRunIsPulledAndWhatItSetsAsideMoves(t *testing.T) {
	bucket := remotetest.Start(t, map[string]string{
		"runs/a/w-1.parquet":              "rows",
		"runs/a/manifests/w.json":         "older",
		"runs/a/profiles/w/p.sqlite":      "",
		"runs/a/unfinished/v/v-1.parquet": "",
		"runs/b/x-1.parquet":              "",
	})
	mirror := newMirror(t)
	remotetest.WriteFiles(t, mirror.Dir, "a/manifests/w.json")
	testenv.Check(t, mirror.Pull(t.Context(), []string{"a", "new"}))
	wantList(t, "files", remotetest.ListFiles(t, mirror.Dir), "a/manifests/w.json", "a/w-1.parquet", "destination")
	push(t, mirror)
	wantList(t, "only the newer file is sent", bucket.TakeChanges(), "PUT runs/a/manifests/w.json")

	testenv.Check(t, os.Remove(mirror.local("a/w-1.parquet")))
	remotetest.WriteFiles(t, mirror.Dir, "a/unfinished/w/w-1.parquet")
	push(t, mirror)
	wantList(t, "the move", bucket.TakeChanges(), "PUT runs/a/unfinished/w/w-1.parquet", "DELETE runs/a/w-1.parquet")
}

func TestAMeterCountsEachKindOfTransfer(t *testing.T) {
	remotetest.Start(t, map[string]string{"prod/a": strings.Repeat("a", 30_000), "prod/b": strings.Repeat("b", 20_000)})
	all := func(string) bool { return true }
	wantBytes := func(what string, meter *Meter, size int64) {
		const maxListingBytes = 1000
		if moved, total := meter.Bytes(); total != size || moved < size || moved > size+maxListingBytes {
			t.Errorf("%s: got %d of %d bytes, want %d of as many", what, moved, total, size)
		}
	}
	for address, size := range map[string]int64{"s3://traces/prod": 50_000, "s3://traces/prod/b": 20_000} {
		ctx, meter := WithMeter(t.Context())
		_, err := open(t, address).Fetch(ctx, filepath.Join(t.TempDir(), "copy"), all)
		testenv.Check(t, err)
		wantBytes(address, meter, size)
	}
	ctx, meter := WithMeter(t.Context())
	testenv.Check(t, open(t, "s3://traces/new").Put(ctx, testenv.Write(t, "new", make([]byte, 10_000))))
	wantBytes("the upload", meter, 10_000)
}
