package main

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/reprise/reprise/internal/testenv"
)

var (
	fencedBlock     = regexp.MustCompile("(?ms)^```.*?^```")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.*)`)
	// notInAnchor matches the characters that GitHub leaves out of a heading's anchor.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// readProse returns a Markdown page without its code blocks.
func readProse(t *testing.T, files fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(files, page)
	testenv.Check(t, err)
	return fencedBlock.ReplaceAllString(string(text), "")
}

// headingAnchors returns the anchor that GitHub gives each heading of a page.
func headingAnchors(prose string) []string {
	var anchors []string
	for _, heading := range markdownHeading.FindAllStringSubmatch(prose, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

// brokenLinks describes each link of a page that leads to no file or no heading. It skips links to other sites.
func brokenLinks(t *testing.T, files fs.FS, page string) []string {
	t.Helper()
	var broken []string
	for _, match := range markdownLink.FindAllStringSubmatch(readProse(t, files, page), -1) {
		link := match[1]
		if strings.Contains(link, "://") {
			continue
		}
		file, anchor, _ := strings.Cut(link, "#")
		target := page
		if file != "" {
			target = path.Join(path.Dir(page), file)
		}
		_, err := fs.Stat(files, target)
		switch {
		case err != nil:
			broken = append(broken, link+": no such file")
		case anchor != "" && !slices.Contains(headingAnchors(readProse(t, files, target)), anchor):
			broken = append(broken, link+": no such heading")
		}
	}
	return broken
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	repository := os.DirFS(testenv.Root())
	pages, err := fs.Glob(repository, "docs/*.md")
	testenv.Check(t, err)
	for _, page := range append(pages, "README.md", "CHANGELOG.md", "testdata/README.md") {
		for _, broken := range brokenLinks(t, repository, page) {
			t.Errorf("%s links to %s", page, broken)
		}
	}
}

func TestTheReadmeLinksToEveryPageOfTheManual(t *testing.T) {
	readme := readProse(t, os.DirFS(testenv.Root()), "README.md")
	for _, page := range glob(t, testenv.Root(), "docs", "*.md") {
		link := "docs/" + filepath.Base(page)
		if !strings.Contains(readme, "]("+link+")") {
			t.Errorf("README.md has no link to %s", link)
		}
	}
}

func TestBrokenLinksInAManualAreFound(t *testing.T) {
	const page = "# Start\n" +
		"[a](#start) [b](other.md#the-engines---log) [c](../LICENSE) [d](https://example.com/none)\n" +
		"[e](#end) [f](gone.md) [g](other.md#comment)\n"
	files := fstest.MapFS{
		"LICENSE":       {},
		"docs/page.md":  {Data: []byte(page)},
		"docs/other.md": {Data: []byte("## The engine's `--log`\n```sh\n# comment\n```\n")},
	}
	got := brokenLinks(t, files, "docs/page.md")
	want := []string{"#end: no such heading", "gone.md: no such file", "other.md#comment: no such heading"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheREADMEsDiagnosisIsWhatTheProfileGives(t *testing.T) {
	t.Parallel()
	_, rest, _ := strings.Cut(string(testenv.Read(t, "../../README.md")), "```text\n")
	block, _, _ := strings.Cut(rest, "```")
	excerpts := strings.Split(block, "...\n")
	if len(excerpts) < 2 {
		t.Fatalf("the README has no excerpts of a diagnosis: %q", block)
	}
	got := succeed(t, "analyze", testenv.Data(t, "kineto/vllm_gptoss_3090_17_steps.json.gz"))
	wantText(t, got.stdout, excerpts...)
}
