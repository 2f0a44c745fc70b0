package claude

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// Secrets returns the login's secret values, from variables and from the files
// that claude or a cloud SDK would read. Some of them may be empty.
func (l Login) Secrets() []string {
	secrets := append(l.env.LoginSecrets(), baseURLSecrets(l.env)...)
	if !l.env.HasClaudeCredentials() {
		secrets = append(secrets, readAccount(l.env).APIKey)
		if oauth := readTokens(l.env).OAuth; oauth != nil {
			secrets = append(secrets, oauth.Access, oauth.Refresh)
		}
	}
	if l.env.Provider() != "" {
		secrets = append(append(secrets, l.awsSecrets()...), l.googleSecrets()...)
	}
	return secrets
}

var awsSecretLine = lazy.Compile(`(?mi)^\s*aws_(?:secret_access_key|session_token)\s*[=:]\s*(\S+)`)

func (l Login) awsSecrets() (secrets []string) {
	files := map[string]string{"AWS_SHARED_CREDENTIALS_FILE": "credentials", "AWS_CONFIG_FILE": "config"}
	for variable, name := range files {
		path := cmp.Or(l.env.Get(variable), filepath.Join(homeDir(l.env), ".aws", name))
		content, _ := os.ReadFile(path) // A missing file has no secrets.
		for _, match := range awsSecretLine.FindAllSubmatch(content, -1) {
			secrets = append(secrets, string(match[1]))
		}
	}
	return secrets
}

// googleCredentials is a service account's key or a user's default credentials.
type googleCredentials struct {
	PrivateKey   string `json:"private_key"`
	ClientSecret string `json:"client_secret"`
	RefreshToken string `json:"refresh_token"`
}

func (l Login) googleSecrets() []string {
	gcloud := cmp.Or(l.env.Get("CLOUDSDK_CONFIG"), filepath.Join(homeDir(l.env), ".config", "gcloud"))
	defaultFile := filepath.Join(gcloud, "application_default_credentials.json")
	c := readJSON[googleCredentials](cmp.Or(l.env.Get("GOOGLE_APPLICATION_CREDENTIALS"), defaultFile))
	secrets := []string{c.ClientSecret, c.RefreshToken}
	// Each line is hidden by itself, since the line breaks may be printed as \n.
	for line := range strings.Lines(c.PrivateKey) {
		if !strings.HasPrefix(line, "-----") {
			secrets = append(secrets, line)
		}
	}
	return secrets
}
