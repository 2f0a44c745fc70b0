package tutorial_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

var (
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkResolves(t *testing.T) {
	t.Parallel()
	root := harness.Checkout(t)
	readme := filepath.Join(root, "README.md")
	pages := []string{readme, filepath.Join(root, "CHANGELOG.md")}
	docs := filepath.Join(root, "docs")
	servicetest.Must(t, filepath.WalkDir(docs, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}))

	inReadme := map[string]bool{readme: true}
	for _, path := range pages {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(readPage(t, path).prose, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if path == readme {
				inReadme[target] = true
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, match[1])
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, but that page has no such heading", path, match[1])
			}
		}
	}
	for _, path := range pages {
		if !inReadme[path] {
			t.Errorf("the README does not link to %s", path)
		}
	}
}

// anchors returns the ids that GitHub gives a page's headings.
func anchors(t *testing.T, path string) []string {
	t.Helper()
	var ids []string
	for _, match := range heading.FindAllStringSubmatch(readPage(t, path).prose, -1) {
		ids = append(ids, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return ids
}
