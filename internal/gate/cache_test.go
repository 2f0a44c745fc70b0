package gate

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
)

const cachedManifest = `agents:
  a: {allow: [Skill, "Bash(python3 tools/x.py:*)", "Bash(make test)", "Bash(sh later)"]}`

func cachedFixture(t testing.TB) *fixture {
	t.Helper()
	f := generated(t, cachedManifest, files{
		"CLAUDE.md": "@style.md and @missing.md", "style.md": "one", "Makefile": "include parts/*.mk\n",
		"parts/a.mk": "", "first/x.py": "", "second/x.py": "",
		sharedSettings: `{"permissions": {"allow": ["WebSearch"]}}`, ".claude/skills/s/SKILL.md": skill("[WebFetch]"),
	})
	f.Must(os.Symlink("first", f.Path("tools")))
	return f
}

func (f *fixture) compileWith(cache *Cache, extra Extra) *Policy {
	f.Helper()
	_, policy, err := cache.Compile(f.Root, f.Manifest, "a", extra)
	f.Must(err)
	return policy
}

// overwrite changes a file's content, and keeps its size, its inode and its modification time.
func (f *fixture) overwrite(name, text string) {
	f.Helper()
	before, err := os.Stat(f.Path(name))
	f.Must(err)
	testkit.Equal(f, int64(len(text)), before.Size())
	f.Save(name, text)
	f.Must(os.Chtimes(f.Path(name), before.ModTime(), before.ModTime()))
}

func TestACacheKeepsThePolicyWhileOnlyOtherFilesChange(t *testing.T) {
	t.Parallel()
	f, cache := cachedFixture(t), &Cache{}
	first := f.compileWith(cache, Extra{Deny: []string{"Read(./x)"}})
	f.Save("notes/new.md", "")
	f.Save("first/x.py", "print()")
	if f.compileWith(cache, Extra{Deny: []string{"Read(./x)"}}) != first {
		t.Error("the policy was compiled again")
	}
}

func TestACacheSeesEveryChangeAtOnce(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*fixture, *Extra){
		"a revoked grant": func(f *fixture, _ *Extra) {
			f.overwrite(sharedSettings, `{"permissions": {"deny" : ["WebSearch"]}}`)
		},
		"a removed file":      func(f *fixture, _ *Extra) { f.Must(os.Remove(f.Path(sharedSettings))) },
		"a new file":          func(f *fixture, _ *Extra) { f.Save(localSettings, `{"permissions": {"deny": ["Bash"]}}`) },
		"an edited import":    func(f *fixture, _ *Extra) { f.overwrite("style.md", "two") },
		"a created import":    func(f *fixture, _ *Extra) { f.Save("missing.md", "") },
		"a new skill":         func(f *fixture, _ *Extra) { f.Save(".claude/skills/t/SKILL.md", skill("[Read]")) },
		"a new folder":        func(f *fixture, _ *Extra) { f.Save(".claude/rules/go/a.md", "") },
		"a parent's server":   func(f *fixture, _ *Extra) { f.Save("../"+MCPConfig, `{"mcpServers": {"s": {}}}`) },
		"a parent's skill":    func(f *fixture, _ *Extra) { f.Save("../.claude/commands/c.md", skill("[Read]")) },
		"a created script":    func(f *fixture, _ *Extra) { f.Save("later", "") },
		"a new match of glob": func(f *fixture, _ *Extra) { f.Save("parts/b.mk", "") },
		"a link's new target": func(f *fixture, _ *Extra) {
			f.Must(os.Remove(f.Path("tools")))
			f.Must(os.Symlink("second", f.Path("tools")))
		},
		"a file that became a link": func(f *fixture, _ *Extra) {
			f.Must(os.Rename(f.Path(sharedSettings), f.Path("moved.json")))
			f.Must(os.Symlink("../moved.json", f.Path(sharedSettings)))
		},
		"a script that became a folder": func(f *fixture, _ *Extra) {
			f.Must(os.Remove(f.Path("first/x.py")))
			f.Must(os.Mkdir(f.Path("first/x.py"), 0o755))
		},
		"the manifest": func(f *fixture, _ *Extra) {
			f.SetManifest(cachedManifest + "\nbridge: {inbound: [{prefix: x, run: [hooks/h.sh]}]}")
		},
		"an extra grant":  func(_ *fixture, extra *Extra) { extra.Allow = []string{"Task"} },
		"an extra denial": func(_ *fixture, extra *Extra) { extra.Deny = append([]string{"Skill"}, extra.Deny...) },
		"a reused slice":  func(_ *fixture, extra *Extra) { extra.Deny[0] = "Skill" },
		"the home folder": func(_ *fixture, extra *Extra) { extra.Home = "/home/other" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, cache, extra := cachedFixture(t), &Cache{}, Extra{Deny: []string{"Read(~/secret)"}}
			before := f.compileWith(cache, extra)
			change(f, &extra)
			want := f.compile(extra)
			if reflect.DeepEqual(want, before) {
				t.Fatal("the change has no effect on the policy")
			}
			if got := f.compileWith(cache, extra); !reflect.DeepEqual(got, want) {
				t.Errorf("the cache returned\n%s\nwant\n%s", got.Settings, want.Settings)
			}
		})
	}
}

func TestACacheRefusesAGateThatHasBroken(t *testing.T) {
	t.Parallel()
	f, cache := cachedFixture(t), &Cache{}
	f.compileWith(cache, Extra{})
	f.Save(gateA, "{")
	if _, _, err := cache.Compile(f.Root, f.Manifest, "a", Extra{}); err == nil {
		t.Error("a broken gate was accepted")
	}
}

// Claude finds no skills in the home folder, so that folder decides which of the parents' skills exist.
func TestACacheSeesANewHomeFolderOfTheProcess(t *testing.T) {
	f, cache := cachedFixture(t), &Cache{}
	f.Save("../.claude/commands/c.md", skill("[NotebookEdit]"))
	t.Setenv("HOME", f.Path(".."))
	testkit.Lacks(t, fmt.Sprint(f.compileWith(cache, Extra{}).Tools), "NotebookEdit")
	t.Setenv("HOME", t.TempDir())
	testkit.Contains(t, fmt.Sprint(f.compileWith(cache, Extra{}).Tools), "NotebookEdit")
}

func TestACacheKeepsNoLargeFiles(t *testing.T) {
	t.Parallel()
	f, cache := cachedFixture(t), &Cache{}
	f.compileWith(cache, Extra{})
	f.Save("style.md", strings.Repeat("x", maxCachedBytes+1))
	testkit.Equal(t, f.compileWith(cache, Extra{}).InputsHash, f.compile(Extra{}).InputsHash)
	if cache.get("a") != nil {
		t.Error("the cache has kept a compilation")
	}
}

// Under the race detector, this also fails if a method writes to a shared workspace or policy.
func TestTurnsCanShareWhatACacheReturns(t *testing.T) {
	t.Parallel()
	f, cache := cachedFixture(t), &Cache{}
	use := func() string {
		w, p, err := cache.Compile(f.Root, f.Manifest, "a", Extra{})
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(w.Locks(nil), w.Commands(nil), w.Access("a", nil, "/home/a"), w.ConfigPaths(),
			p.DeniesRead("style.md"), p.ReachesClosedFiles("cat *.md >Makefile"),
			p.Suggest("Bash", []byte(`{"command": "touch a >b"}`)))
	}
	want := use()
	var turns sync.WaitGroup
	for range 8 {
		turns.Go(func() {
			if got := use(); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
	turns.Wait()
}

// The sandbox asks a cached workspace about other files than the policy depends on.
func TestACachedWorkspaceReadsFilesAnew(t *testing.T) {
	t.Parallel()
	f := cachedFixture(t)
	w, _, err := new(Cache).Compile(f.Root, f.Manifest, "a", Extra{})
	f.Must(err)
	before := len(w.Locks(nil))
	f.Save("later", "")
	testkit.Equal(t, len(w.Locks(nil)), before+1)
}

func BenchmarkCompile(b *testing.B) {
	f := cachedFixture(b)
	for i := range 30 {
		f.Save(fmt.Sprintf(".claude/skills/s%d/SKILL.md", i), skill("[Read]")+strings.Repeat("Do this.\n", 400))
	}
	b.Run("Fresh", func(b *testing.B) {
		for b.Loop() {
			f.compile(Extra{})
		}
	})
	b.Run("Cached", func(b *testing.B) {
		var cache Cache
		for b.Loop() {
			f.compileWith(&cache, Extra{})
		}
	})
}
