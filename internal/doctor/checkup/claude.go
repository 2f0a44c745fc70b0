package checkup

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/claude"
	"github.com/openstation-dev/openstation/internal/doctor"
	"github.com/openstation-dev/openstation/internal/environ"
	"github.com/openstation-dev/openstation/internal/service"
)

// testedVersion is the claude that the tests run.
const testedVersion = "2.1.328"

// AddCredentials tells the operator how to give Claude credentials.
const AddCredentials = "set ANTHROPIC_API_KEY, or log in with `claude auth login`"

func checkClaude(ctx context.Context, w service.Workspace) []doctor.Finding {
	child := childEnviron(w)
	credentials := failure("credentials", "Claude has no key, token or login", AddCredentials+"; `dev --offline` needs neither")
	if source := Credentials(w.Root, child); source != "" {
		credentials = ok("credentials", source+" (found, not tried)")
	}
	return append(checkBinary(ctx, w.Environ, child), credentials...)
}

func checkBinary(ctx context.Context, process, child environ.Env) []doctor.Finding {
	const install = "run `npm install -g @anthropic-ai/claude-code@" + testedVersion + "`"
	path, err := claude.Find(process)
	if err != nil {
		problem, fix, _ := strings.Cut(err.Error(), ": ")
		return failure("claude", problem, cmp.Or(fix, install))
	}
	switch version, err := claude.Version(ctx, path, child); {
	case err != nil:
		return failure("claude", err.Error(), install)
	case version != testedVersion:
		return []doctor.Finding{{
			Level: doctor.Warning, Subject: "claude", Detail: version + " at " + path + ", and OpenStation is tested with " + testedVersion,
			Fix: "if turns or gates misbehave, " + install,
		}}
	default:
		return ok("claude", version+" at "+path)
	}
}

// Credentials names what claude would log in with, given the environment of a
// workspace's children, or returns "". It contacts nothing, so it cannot tell
// whether they still work.
func Credentials(root string, child environ.Env) string {
	// Other variables with this prefix switch features, not providers.
	for _, provider := range []string{"BEDROCK", "VERTEX", "FOUNDRY", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "MANTLE", "GATEWAY"} {
		name := "CLAUDE_CODE_USE_" + provider
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(child.Get(name)))) {
			return name
		}
	}
	for _, name := range []string{"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"} {
		if child.Get(name) != "" {
			return name
		}
	}
	for _, name := range []string{"settings.json", "settings.local.json"} {
		if readLogin(root, ".claude", name).APIKeyHelper != "" {
			return "the apiKeyHelper in .claude/" + name
		}
	}
	// On macOS the token is in the keychain, and only the account is in a file.
	dir := claude.LoginDir(child)
	account := readLogin(cmp.Or(child.Get("CLAUDE_CONFIG_DIR"), filepath.Dir(dir)), ".claude.json")
	if readLogin(dir, ".credentials.json").Token != nil || account.Account != nil || account.APIKey != "" {
		return "your own claude login"
	}
	return ""
}

// A login holds the signs of one in any of claude's files.
type login struct {
	Token        *struct{} `json:"claudeAiOauth"`
	Account      *struct{} `json:"oauthAccount"`
	APIKey       string    `json:"primaryApiKey"`
	APIKeyHelper string    `json:"apiKeyHelper"`
}

func readLogin(path ...string) (l login) {
	if content, err := os.ReadFile(filepath.Join(path...)); err == nil {
		_ = json.Unmarshal(content, &l) // A broken file logs nobody in.
	}
	return l
}
