package proctree

import (
	"bytes"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// indexTTL is how long the index assumes that a pid has not been reused.
	indexTTL = time.Second
	// listInterval is the least time between listings of the machine's processes for different trees.
	// A listing is costly, and all the trees that end within this time share one.
	listInterval = 20 * time.Millisecond
)

// A processIndex knows which tree each of the machine's processes belongs to. It
// caches its results for indexTTL, so that a busy supervisor inspects only new processes.
type processIndex struct {
	mu    sync.Mutex
	built time.Time
	marks map[int]string // "" outside every tree

	// These describe the latest listing: when it began, for which tree, and what it found.
	listed    time.Time
	listedFor string
	trees     map[string][]int // by mark
}

// members returns the processes that have the mark, or descend from one that has.
func (c *processIndex) members(mark string) []int { return c.membersAfter(time.Now(), mark) }

// membersAfter answers from a listing that began after the given time, so it misses no process that was
// running by then.
func (c *processIndex) membersAfter(asked time.Time, mark string) []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.listed.After(asked) {
		if mark != c.listedFor {
			time.Sleep(listInterval - time.Since(c.listed))
		}
		c.listLocked(mark)
	}
	return slices.Clone(c.trees[mark])
}

func (c *processIndex) listLocked(askedFor string) {
	if time.Since(c.built) > indexTTL {
		c.built, c.marks = time.Now(), map[int]string{}
	}
	c.listed, c.listedFor, c.trees = time.Now(), askedFor, map[string][]int{}
	for _, pid := range allProcesses() {
		if mark := c.markLocked(pid); mark != "" {
			c.trees[mark] = append(c.trees[mark], pid)
		}
	}
}

func (c *processIndex) markLocked(pid int) string {
	mark, known := c.marks[pid]
	if known || pid <= 1 {
		return mark
	}
	c.marks[pid] = "" // This ends the recursion if reused pids form a loop of parents.
	parent, environment := inspect(pid)
	mark = markIn(environment)
	if mark == "" {
		mark = c.markLocked(parent)
	}
	c.marks[pid] = mark
	return mark
}

// killAll kills a tree. It repeats, because a process may fork before it is killed.
func (c *processIndex) killAll(mark string) {
	const rounds = 20
	var killed []int
	for range rounds {
		fresh := slices.DeleteFunc(c.members(mark), func(pid int) bool { return slices.Contains(killed, pid) })
		if len(fresh) == 0 {
			return
		}
		kill(fresh)
		killed = append(killed, fresh...)
	}
}

func kill(pids []int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may already have exited.
	}
}

// markIn finds the mark among NUL-separated variables.
func markIn(environment []byte) string {
	for variable := range bytes.SplitSeq(environment, []byte{0}) {
		if mark, ok := bytes.CutPrefix(variable, []byte(markVariable+"=")); ok {
			return string(mark)
		}
	}
	return ""
}
