package email

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestARequestsThreadPassesOnlyCommandsThatCannotReachTheAgent(t *testing.T) {
	t.Parallel()
	commands := command.In(func() *manifest.Manifest { return &manifest.Manifest{} })
	for text, want := range map[string]string{
		"/status": "", "/agent ops": noAnswerFound, "/login": noAnswerFound, "/reminders": noAnswerFound,
	} {
		testkit.Equal(t, withheldBecause(sentRequest{Receipt: "open"}, content{text: text}, commands), want, text)
	}
}
