package claude

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/proxy"
	"github.com/openstation-dev/openstation/services/executor/internal/sandbox"
)

const (
	envAPIKey        = "ANTHROPIC_API_KEY"
	envAuthToken     = "ANTHROPIC_AUTH_TOKEN"
	envBaseURL       = "ANTHROPIC_BASE_URL"
	envCustomHeaders = "ANTHROPIC_CUSTOM_HEADERS"
	envClientCert    = "CLAUDE_CODE_CLIENT_CERT"
	envSocket        = "ANTHROPIC_UNIX_SOCKET"
	defaultBaseURL   = "https://api.anthropic.com"
)

// steersModelCalls reports whether the proxy sets or depends on the variable. A
// settings file that sets it would override the proxy's value.
func steersModelCalls(name string) bool {
	return slices.Contains([]string{
		envAPIKey, envAuthToken, envBaseURL, envCustomHeaders, "CLAUDE_CODE_OAUTH_TOKEN",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS",
	}, strings.ToUpper(name))
}

// inEffect returns the login that claude uses. It ignores the settings files' if the host manages the provider.
func (l Login) inEffect() Login {
	if l.given.Get("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST") == "1" {
		return Login{env: l.given, given: l.given}
	}
	return l
}

// Exposure says why the proxy cannot keep the credential from claude's tools, and what to do
// about that. Both are "" if it can, or if there is no credential.
func (l Login) Exposure() (why, fix string) {
	const useKey = "use ANTHROPIC_API_KEY, or a gateway's ANTHROPIC_AUTH_TOKEN"
	switch l = l.inEffect(); {
	case l.Name() == "":
		return "", ""
	case l.env.Provider() != "":
		return "the proxy does not support " + l.env.Provider(), useKey
	case l.helper != "":
		return "claude runs the apiKeyHelper in " + l.helperSource + " inside the sandbox", useKey + ", and remove the helper"
	case l.env.Get(envAPIKey)+l.env.Get(envAuthToken) == "":
		return "the proxy does not support " + l.Name(), useKey
	case l.override != "":
		return l.override + ", which overrides the proxy",
			"set that variable in the environment or the manifest's env instead"
	case l.env.Get(envClientCert)+l.env.Get(envSocket) != "":
		return "the proxy supports neither " + envClientCert + " nor " + envSocket, "unset it"
	case baseURL(l.env) == nil:
		return envBaseURL + " is not an http or https URL", "correct it"
	}
	return "", ""
}

// Proxied reports whether the login has a credential that the proxy can keep.
func (l Login) Proxied() bool {
	why, _ := l.Exposure()
	return why == "" && l.inEffect().Name() != ""
}

// isOwn reports whether claude uses the operator's own login.
func (l Login) isOwn() bool { return l.inEffect().Name() == ownLogin }

func baseURL(env workspace.Env) *url.URL { return httpURL(cmp.Or(env.Get(envBaseURL), defaultBaseURL)) }

// httpURL returns nil unless text is an http or https URL.
func httpURL(text string) *url.URL {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	return u
}

// proxiedModel returns what the proxy needs in order to call the model as claude would have, and
// the variables in which claude gets the proxy's token.
func proxiedModel(env workspace.Env) (model *proxy.Model, tokenVariables []string) {
	model = &proxy.Model{URL: baseURL(env), Header: http.Header{}, Secrets: modelSecrets(env)}
	if password, _ := model.URL.User.Password(); model.URL.User != nil {
		model.Header.Set("Authorization", proxy.BasicAuth(model.URL.User.Username(), password))
	}
	if key := strings.TrimSpace(env.Get(envAPIKey)); key != "" {
		model.Header.Set("X-Api-Key", key)
		tokenVariables = append(tokenVariables, envAPIKey)
	}
	if token := strings.TrimSpace(env.Get(envAuthToken)); token != "" {
		model.Header.Set("Authorization", "Bearer "+token)
		tokenVariables = append(tokenVariables, envAuthToken)
	}
	for line := range strings.Lines(env.Get(envCustomHeaders)) {
		if name, value, ok := strings.Cut(line, ":"); ok && !isAPIHeader(line) {
			model.Header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return model, tokenVariables
}

// isAPIHeader reports whether a custom header is one such as anthropic-beta, which holds no secret
// and which claude merges with its own.
func isAPIHeader(line string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(line)), "anthropic-")
}

// modelSecrets leaves out a value that is so short that it may be part of any other text.
func modelSecrets(env workspace.Env) (secrets []string) {
	const shortest = 8
	candidates := env.Only(envAPIKey, envAuthToken, envCustomHeaders, "CLAUDE_CODE_OAUTH_TOKEN").LoginSecrets()
	for _, secret := range append(candidates, baseURLSecrets(env)...) {
		if secret = strings.TrimSpace(secret); len(secret) >= shortest {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// baseURLSecrets returns nothing unless the model's address has a password. It then returns the password as
// it is sent, the password as it is written, and the whole address. The address is there because a short
// password does not count as a secret by itself.
func baseURLSecrets(env workspace.Env) []string {
	base, address := baseURL(env), strings.TrimSpace(env.Get(envBaseURL))
	if base == nil {
		return nil
	}
	password, isSet := base.User.Password()
	if !isSet {
		return nil
	}
	_, rest, _ := strings.Cut(address, "://")
	_, written, _ := strings.Cut(rest[:strings.LastIndex(rest, "@")], ":")
	return []string{password, written, address}
}

// WithoutCredential removes the model's credential from an environment. That includes
// each copy under another name, such as the variable that the manifest's env took it from.
func WithoutCredential(env workspace.Env) workspace.Env {
	secrets := modelSecrets(env)
	withheld := []string{
		envAPIKey, envAuthToken, envCustomHeaders, "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
		"AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
	}
	for _, variable := range env.List() {
		name, value, _ := strings.Cut(variable, "=")
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(value, secret) }) {
			withheld = append(withheld, name)
		}
	}
	headers := slices.Collect(strings.Lines(env.Get(envCustomHeaders)))
	env = env.Without(withheld...)
	if kept := slices.DeleteFunc(headers, func(line string) bool { return !isAPIHeader(line) }); len(kept) > 0 {
		return env.With(envCustomHeaders, strings.Join(kept, ""))
	}
	return env
}

// LoginFiles returns the operator's own login, which a confined process gets only if claude uses it.
func LoginFiles(env workspace.Env) []string {
	return []string{LoginDir(env), tokenStore(env), accountFile(env)}
}

// Needs returns the files and hosts that claude must reach for a login that is not proxied.
func (l Login) Needs() (needs sandbox.Needs) {
	if l = l.inEffect(); l.Proxied() || l.Name() == "" {
		return needs
	}
	if l.isOwn() {
		// A refresh replaces the tokens' file, and takes a lock beside it.
		needs.Write = []string{tokenStore(l.env)}
		needs.Hosts = []string{"platform.claude.com:443"}
	}
	variables := []string{envClientCert, "CLAUDE_CODE_CLIENT_KEY"}
	if l.env.Provider() != "" {
		variables = append(variables, "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
			"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG",
			"AZURE_FEDERATED_TOKEN_FILE")
		for _, name := range []string{".aws", ".config/gcloud", ".azure"} {
			needs.Read = append(needs.Read, filepath.Join(homeDir(l.env), name))
		}
	}
	for _, name := range variables {
		if path := l.env.Get(name); filepath.IsAbs(path) {
			needs.Read = append(needs.Read, path)
		}
	}
	if socket := l.env.Get(envSocket); filepath.IsAbs(socket) {
		needs.Write = append(needs.Write, socket)
	}
	if base := baseURL(l.env); base != nil && l.env.Provider() == "" {
		port := cmp.Or(base.Port(), map[string]string{"http": "80", "https": "443"}[base.Scheme])
		needs.Hosts = append(needs.Hosts, net.JoinHostPort(strings.ToLower(base.Hostname()), port))
	}
	return needs
}

// UsesCloud reports whether claude calls a cloud provider, whose hosts Needs does not know.
func (l Login) UsesCloud() bool { return l.inEffect().env.Provider() != "" }
