package gate

import (
	"maps"
	"slices"
	"sync"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// maxCachedBytes limits the file contents that a Cache keeps for one agent. An instruction file can import
// a file of any size, and an agent may be able to write that file.
const maxCachedBytes = 8 << 20

// A Cache compiles an agent's policy again only when something that it was compiled from has changed. It
// trusts no timer and no modification time: each call repeats every read that the compilation made.
// The zero value is ready for concurrent use.
type Cache struct {
	mu      sync.Mutex
	byAgent map[string]*compilation
}

// A compilation is a policy and all that it depends on. It does not change once it is in a Cache.
type compilation struct {
	workspace *Workspace
	extra     Extra
	home      string // the process's home folder
	reads     disk
	policy    *Policy
}

// Compile gives the same results as Load and then [Workspace.Compile]. Other callers may get the same
// values, so do not modify them.
func (c *Cache) Compile(root string, m *manifest.Manifest, agent string, extra Extra) (*Workspace, *Policy, error) {
	if last := c.get(agent); last != nil && last.isFor(root, m, extra) && last.reads.unchanged() {
		return last.workspace, last.policy, nil
	}
	c.drop(agent)
	extra.Allow, extra.Deny = slices.Clone(extra.Allow), slices.Clone(extra.Deny) // The caller may reuse its slices.
	home, reads := homeFolder(), newRecordingDisk()
	w := load(root, m, reads)
	policy, err := w.Compile(agent, extra)
	if err != nil {
		return nil, nil, err
	}
	w.disk = disk{} // The callers' own reads must be fresh, and a recording disk is not safe for concurrent use.
	if reads.contentBytes() <= maxCachedBytes {
		c.put(agent, &compilation{workspace: w, extra: extra, home: home, reads: reads, policy: policy})
	}
	return w, policy, nil
}

func (c *compilation) isFor(root string, m *manifest.Manifest, extra Extra) bool {
	return c.workspace.Root == root && c.workspace.Manifest == m && c.home == homeFolder() &&
		c.extra.Home == extra.Home && slices.Equal(c.extra.Allow, extra.Allow) && slices.Equal(c.extra.Deny, extra.Deny)
}

func (c *Cache) get(agent string) *compilation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byAgent[agent]
}

func (c *Cache) drop(agent string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byAgent, agent)
}

// put also drops what was compiled for another manifest, which may have agents that no longer exist.
func (c *Cache) put(agent string, latest *compilation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byAgent == nil {
		c.byAgent = map[string]*compilation{}
	}
	maps.DeleteFunc(c.byAgent, func(_ string, other *compilation) bool {
		return other.workspace.Manifest != latest.workspace.Manifest
	})
	c.byAgent[agent] = latest
}
