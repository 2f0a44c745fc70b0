// Package executor runs turns: it claims each one, drives claude through it,
// and stores what came of it.
package executor

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
)

// Options are what an executor needs to know besides the manifest.
type Options struct {
	CacheDir   string
	Others     func() []*manifest.Manifest
	Toolset    string
	Allow      []string
	MCPServers map[string]json.RawMessage
	NoSpares   bool
	Kind       manifest.ExecutorKind
}

// Run serves turns until ctx ends.
func Run(context.Context, *service.Env, Options) error {
	return errors.New("the executor cannot run turns yet")
}
