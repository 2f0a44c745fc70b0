package console

import (
	"slices"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A viewer is whoever makes a request. The zero value is a stranger.
type viewer struct {
	// Person is a listed person, or manifest.Operator.
	Person string
	// Admin is set for the admins and the operator, who see everything.
	Admin bool
	// Impersonated is set in a session from `openstation console --as`. It sees what Person sees. It
	// cannot answer an approval request, and what it does is recorded as the operator's.
	Impersonated bool
}

// viewerOf looks a session's person up in a manifest. The result is a stranger if the person is no
// longer listed, or if the name may now be someone else's.
func viewerOf(m *manifest.Manifest, session *pb.SignIn) viewer {
	person := session.GetPerson()
	if person == manifest.Operator {
		return viewer{Person: person, Admin: true}
	}
	if _, listed := m.People[person]; !listed || session.Identity != identityOf(m, person) {
		return viewer{}
	}
	return viewer{Person: person, Admin: slices.Contains(m.Admins, person), Impersonated: session.Impersonated}
}

// identityOf returns a hash of a person's name and ids.
func identityOf(m *manifest.Manifest, person string) string {
	parts := []string{person}
	for _, connector := range manifest.ConnectorNames() {
		for _, sender := range slices.Sorted(slices.Values(m.People[person].IDs[connector])) {
			parts = append(parts, connector, sender)
		}
	}
	return id.Hash(parts...)
}

// SignedIn reports whether the viewer is not a stranger.
func (v viewer) SignedIn() bool { return v.Person != "" }

// IsOperator reports whether the viewer is the operator, in a session of their own.
func (v viewer) IsOperator() bool { return v.Person == manifest.Operator }

// Sees reports whether the viewer may see what belongs to a person. Only admins see what belongs to nobody.
func (v viewer) Sees(person string) bool { return v.Admin || v.SignedIn() && person == v.Person }

// Role names the viewer's rights for a reader.
func (v viewer) Role() string {
	switch {
	case v.IsOperator():
		return "Operator"
	case v.Admin:
		return "Admin"
	}
	return "Member"
}
