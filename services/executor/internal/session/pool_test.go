package session

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
)

func TestASweepLeavesTheAttachmentFoldersOfWarmAndSpareProcesses(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	cache, err := OpenCache(t.TempDir(), root, "own")
	servicetest.Must(t, err)
	defer cache.Close()
	supervisor, err := proctree.NewSupervisor()
	servicetest.Must(t, err)
	defer supervisor.Close()
	policy := &gate.Policy{Settings: []byte("{}")}
	plan := NewPlan(&claude.Plan{Binary: claudetest.Fake(t), Workspace: root, Policy: policy})
	plan.Env = plan.Env.With("HOME", t.TempDir())
	pool := NewPool(Config{
		Cache: cache, Supervisor: supervisor, Limits: manifest.Executor{MaxWarm: 1, Spares: 1, IdleTimeout: time.Hour},
		Manifest: func() *manifest.Manifest { return &manifest.Manifest{Agents: map[string]manifest.Agent{"notes": {}}} },
		Plan:     func(context.Context, *manifest.Manifest, string) (*Plan, error) { return plan, nil },
		OnChange: func() {}, Log: slog.New(slog.DiscardHandler),
	})
	defer pool.Close()
	s, err := pool.Borrow(t.Context(), "warm")
	servicetest.Must(t, err)
	_, _, err = s.Process(t.Context(), Request{Plan: plan, WithoutHistory: true})
	servicetest.Must(t, err)
	pool.Return(s, true)
	servicetest.Eventually(t, "a spare", func() bool { return pool.Spares() == 1 })

	files := filepath.Join(cache.Root(), "files")
	for _, dir := range subfolders(files) {
		servicetest.Must(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-2*sweepInterval)))
	}
	pool.EvictIdle()
	cache.sweepFiles(maxAttachmentBytes)
	testkit.Equal(t, len(subfolders(files)), 2, "the folders that remain")
}
