package station

import (
	"os"

	"github.com/openstation-dev/openstation/internal/environ"
	"github.com/openstation-dev/openstation/internal/scripted"
)

// goOffline points the executor at the scripted model.
func (s *Station) goOffline() error {
	script, err := scripted.LoadOffline(s.Root)
	if err != nil {
		return err
	}
	model, err := scripted.Start(script, scripted.Options{})
	if err != nil {
		return err
	}
	s.onClose(model.Close)
	home, err := os.MkdirTemp("", "openstation-home")
	if err != nil {
		return err
	}
	s.onClose(func() error { return os.RemoveAll(home) })
	s.Namespace += "--offline"
	s.Environ = environ.FromList(model.Environ(home, s.Environ.Get("PATH"))).With("OPENSTATION_CLAUDE", s.Environ.Get("OPENSTATION_CLAUDE"))
	return nil
}
