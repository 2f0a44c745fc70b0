// Package openstation embeds OpenStation in a Go program: [Wire] starts a
// workspace's pipeline, and [Station.Ask] talks to its agents as the operator,
// under the same gates and limits as any other message.
package openstation

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/connector/operator"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/telemetry"
	"github.com/openstation-dev/openstation/internal/station"
	"github.com/openstation-dev/openstation/internal/workspace"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// ErrClosed is returned by Ask once the station is closed.
var ErrClosed = errors.New("openstation: the station is closed")

// Options configure a station. Use field names: more may be added.
type Options struct {
	// Workspace is a path, or a name under ~/openstation. The default is the
	// current folder.
	Workspace string
	// ToolSurfaces give all of the workspace's agents further tools.
	ToolSurfaces []ToolSurface
	// Environ is used in place of the process's environment, unless it is nil.
	Environ []string
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// A Message is what Ask sends.
type Message struct {
	Text string
	// Conversation names the conversation to continue, across restarts too.
	// Without it the message has a conversation to itself.
	Conversation string
	// Agent defaults to the first in the manifest.
	Agent string
}

// A Reply is the agent's answer, or a notice that says why there is none.
type Reply struct {
	// Outcome is "answered", or the reason for the notice, such as "busy",
	// "at_capacity" or "failed".
	Outcome string
	// Text is Markdown: what the agent wrote after its last tool call, or the notice.
	Text    string
	Buttons []Button
	Files   []File
	// Earlier is the Markdown that the agent wrote before Text.
	Earlier string
}

// Answered reports whether the reply is an answer and not a notice.
func (r Reply) Answered() bool { return r.Outcome == notice.Name(pb.Status_STATUS_ANSWERED) }

// A Button is an option that the agent offers. To choose it, send its ID.
type Button struct{ ID, Label string }

// A File is one that the agent sent.
type File struct {
	Name      string
	MediaType string
	Content   []byte
}

// A Station is a running workspace. It is safe for concurrent use.
type Station struct {
	client *operator.Client
	open   context.Context
	asking sync.RWMutex // read-held by each Ask
	close  func() error
}

// Wire starts a workspace's pipeline, with none of its connectors. Ctx bounds
// the start alone; the station runs until Close.
func Wire(ctx context.Context, o Options) (*Station, error) {
	tools, err := combine(o.ToolSurfaces)
	if err != nil {
		return nil, err
	}
	if o.Environ == nil {
		o.Environ = os.Environ()
	}
	variables, secrets := workspace.NewEnv(o.Environ), &telemetry.Secrets{}
	root, err := workspace.Locate(cmp.Or(o.Workspace, "."), variables.Get("HOME"))
	if err != nil {
		return nil, err
	}
	log := slog.New(secrets.Guard(cmp.Or(o.Logger, slog.Default()).Handler()))
	process, err := service.NewProcess(ctx, "openstation", variables, log, secrets)
	if err != nil {
		return nil, err
	}
	tools.Others = func() []*manifest.Manifest { return wired.others(root) }
	inner, err := station.Open(process, root, station.Options{Executor: tools})
	if err != nil {
		process.Close()
		return nil, err
	}
	unregister := wired.add(inner)

	open, stopTurns := context.WithCancel(context.Background())
	s := &Station{open: open}
	s.close = sync.OnceValue(func() error {
		stopTurns()
		s.asking.Lock()
		defer s.asking.Unlock()
		defer process.Close()
		defer unregister()
		return inner.Close()
	})
	s.client, err = inner.Operator(ctx, true)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Ask sends a message and waits for its reply. A refusal or a failed turn is a
// Reply too; an error means that there is no reply to give. Ending ctx stops
// the turn, and Ask then returns ctx's error.
func (s *Station) Ask(ctx context.Context, m Message) (Reply, error) {
	s.asking.RLock()
	defer s.asking.RUnlock()
	if s.open.Err() != nil {
		return Reply{}, ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	turn, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(s.open, func() { stop(ErrClosed) })()

	outcome, err := s.client.Ask(turn, operator.Message{Text: m.Text, Conversation: m.Conversation, Agent: m.Agent}, nil)
	if err != nil {
		return Reply{}, err
	}
	if outcome.Status == pb.Status_STATUS_STOPPED && turn.Err() != nil {
		return Reply{}, cmp.Or(ctx.Err(), ErrClosed)
	}
	answer := Reply{Outcome: notice.Name(outcome.Status), Text: outcome.Text, Earlier: reply.Earlier(outcome.Earlier)}
	for _, button := range outcome.Buttons {
		answer.Buttons = append(answer.Buttons, Button{ID: button.Id, Label: button.Label})
	}
	for _, file := range outcome.Files {
		content, err := s.client.Content(context.WithoutCancel(ctx), file)
		if err != nil {
			return answer, err
		}
		answer.Files = append(answer.Files, File{Name: file.Name, MediaType: file.MediaType, Content: content})
	}
	return answer, nil
}

// Close stops the turns that are under way, and then every process and
// goroutine that the station started. Calling it again does nothing.
func (s *Station) Close() error { return s.close() }
