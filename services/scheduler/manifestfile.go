package scheduler

import (
	"log/slog"
	"slices"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
)

// A manifestFile reads the manifest as `openstation check` does, so that a mistake in the file ends no reminder.
// The manifest in force cannot show whether a person or a connector was really removed, for three reasons:
//
//   - A rejected edit takes away the people and ids that it hides by mistake.
//   - A scheduler in its own process ignores unknown keys, such as a person who is indented too far.
//   - The manifest in force lacks the connectors that were added after this process started.
type manifestFile struct {
	env *service.Runtime
	// parsed is the file as it was while inForce was the manifest in force. It is nil if the file was invalid.
	inForce, parsed *manifest.Manifest
}

// isValid reports whether the file is valid, and m is still the manifest in force.
func (f *manifestFile) isValid(m *manifest.Manifest) bool {
	if f.env.Manifest.Rejection() != nil {
		return false
	}
	if f.inForce != m { // Each valid edit gives a new manifest, so the file is parsed once for each.
		f.inForce, f.parsed = m, nil
		if source, err := manifest.Open(f.env.Root, slog.New(slog.DiscardHandler)); err == nil {
			f.parsed = source.Current()
		}
	}
	return f.parsed != nil && f.env.Manifest.Current() == m
}

// lacksConnector reports whether the file is valid and does not configure the connector.
func (f *manifestFile) lacksConnector(m *manifest.Manifest, name string) bool {
	return f.isValid(m) && !slices.Contains(f.parsed.Configured(), name)
}
