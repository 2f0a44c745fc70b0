package workspace

import (
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// Provider returns the variable that sends claude to a cloud provider, such as
// CLAUDE_CODE_USE_BEDROCK, or "" if none is on.
func (e Env) Provider() string {
	// Other variables with this prefix switch features, not providers.
	for _, provider := range []string{
		"BEDROCK", "VERTEX", "FOUNDRY", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "MANTLE", "GATEWAY",
	} {
		name := "CLAUDE_CODE_USE_" + provider
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(e.Get(name)))) {
			return name
		}
	}
	return ""
}

func tokenVariables() []string {
	return []string{"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"}
}

// IsTokenVariable reports whether claude takes a key or a token from the variable of that name.
func IsTokenVariable(name string) bool { return slices.Contains(tokenVariables(), name) }

// TokenVariable returns the variable whose key or token claude would use, or "".
func (e Env) TokenVariable() string {
	for _, name := range tokenVariables() {
		if e.Get(name) != "" {
			return name
		}
	}
	return ""
}

// HasClaudeCredentials reports whether these variables hold an Anthropic key or a subscription
// token. If they do, claude gets no access to the operator's stored login.
func (e Env) HasClaudeCredentials() bool {
	return e.Get("ANTHROPIC_API_KEY") != "" || e.Get("CLAUDE_CODE_OAUTH_TOKEN") != ""
}

// cloudSecretVariables hold a cloud account's secrets, which tools may use too.
func cloudSecretVariables() []string {
	return []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN",
		"AZURE_CLIENT_SECRET"}
}

var secretHeader = lazy.Compile(
	`(?im)^[^:\n]*(?:auth|key|token|secret)[^:\n]*:[ \t]*(?:(?:bearer|basic) +)?(.+)$`)

// LoginSecrets returns the values of the variables that claude can log in with.
// Some of them may be empty.
func (e Env) LoginSecrets() []string {
	var secrets []string
	for _, name := range slices.Concat(tokenVariables(), cloudSecretVariables(), []string{
		"CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY",
		"ANTHROPIC_FOUNDRY_AUTH_TOKEN",
	}) {
		secrets = append(secrets, e.Get(name))
	}
	for _, match := range secretHeader.FindAllStringSubmatch(e.Get("ANTHROPIC_CUSTOM_HEADERS"), -1) {
		secrets = append(secrets, match[1])
	}
	return secrets
}

// providerLogin returns the variables that claude would log in to a cloud
// provider with. A cloud account counts only if a provider is on.
func (e Env) providerLogin() []string {
	names := []string{"AWS_BEARER_TOKEN_BEDROCK"}
	if e.Provider() != "" {
		names = slices.Concat(names, cloudSecretVariables(), []string{
			"AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
			"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG",
		})
	}
	return names
}
