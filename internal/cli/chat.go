package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/station"
	repl "github.com/openstation-dev/openstation/services/connector-repl"
)

// offlineNotice labels every run on the scripted model.
const offlineNotice = "Offline: a scripted model answers, not Claude. The gate and the tools are real."

// chatFlags are what ask and dev have in common.
type chatFlags struct {
	agent, conversation string
	station.Options
}

func (a *app) addChatFlags(cmd *cobra.Command, f *chatFlags) {
	flags := cmd.Flags()
	flags.StringVar(&f.agent, "agent", "", "talk to the agent of this `name` (default: the manifest's first)")
	flags.StringVar(&f.conversation, "conversation", f.conversation, "start or continue the conversation of this `name`")
	flags.BoolVar(&f.Offline, "offline", false, "answer from the scripted model, with no account and no network")
	a.completeFlag(cmd, "agent", (*manifest.Manifest).AgentNames)
	_ = cmd.RegisterFlagCompletionFunc("conversation", cobra.NoFileCompletions) // It fails only for an unknown flag.
}

// withChat calls use with a conversation with the chosen agent. Ctx limits only the start-up.
func (a *app) withChat(
	ctx context.Context, log io.Writer, f chatFlags, use func(repl.Chat, *station.Station) error,
) error {
	_, m, err := a.load()
	if err != nil {
		return err
	}
	agent, err := chooseAgent(m, f.agent)
	if err != nil {
		return err
	}
	if f.Offline {
		fmt.Fprintln(log, offlineNotice)
	}
	// When the reader of the output exits, the write must fail with an error, so that the command
	// stops cleanly.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	return a.withStation(ctx, log, f.Options, func(s *station.Station) error {
		starting, cancel := withStoreTimeout(ctx)
		defer cancel()
		if _, err := a.connect(starting, s); err != nil {
			return err
		}
		client, err := s.Operator(starting, f.Offline)
		if err != nil {
			return err
		}
		return use(repl.Chat{
			Client: client, Agent: agent, Conversation: f.conversation, Downloads: filepath.Join(s.StateDir, "files"),
		}, s)
	})
}

func chooseAgent(m *manifest.Manifest, name string) (string, error) {
	switch names := m.AgentNames(); {
	case name == "":
		return m.DefaultAgent()
	case slices.Contains(names, name):
		return name, nil
	default:
		return "", usagef("%s has no agent %q: choose from %s", m.Name, name, strings.Join(names, ", "))
	}
}
