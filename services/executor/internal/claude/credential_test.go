package claude

import (
	"slices"
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/workspace"
)

func TestAPasswordInTheModelsAddressIsWithheld(t *testing.T) {
	t.Parallel()
	for _, password := range []string{"long-password", "long%2Fpassword", "long%2fpassword", "short"} {
		address := "https://team:" + password + "@gateway.example.com"
		env := workspace.NewEnv([]string{envBaseURL + "=" + address, "GATEWAY=" + address, "LANG=C"})
		testkit.Equal(t, WithoutCredential(env).List(), []string{"LANG=C"}, password)
	}
	open := []string{envBaseURL + "=https://gateway.example.com"}
	testkit.Equal(t, WithoutCredential(workspace.NewEnv(open)).List(), open, "an address with no password")
}

func TestAPasswordInTheModelsAddressIsOneOfTheLoginsSecrets(t *testing.T) {
	t.Parallel()
	const address = "https://team:long%2fpassword@gateway.example.com"
	env := workspace.NewEnv([]string{envAPIKey + "=dummy", envBaseURL + "=" + address})
	secrets := FindLogin(t.TempDir(), env, nil).Secrets()
	for _, form := range []string{"long/password", "long%2fpassword"} {
		testkit.Equal(t, slices.Contains(secrets, form), true, form)
	}
}
