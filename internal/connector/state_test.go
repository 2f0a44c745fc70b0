package connector_test

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestWritingStateKeepsTheFieldsOfANewerRelease(t *testing.T) {
	t.Parallel()
	type counter struct {
		Count int `json:"count"`
	}
	ctx, bus := t.Context(), servicetest.WithManifest(t, workspace).Connect("test").Bus
	stores, err := store.OpenConnectorStores(ctx, bus, manifest.ConnectorTelegram, nil)
	servicetest.Must(t, err)
	stored := func() store.Entry[string, *pb.Note] {
		entry, err := stores.State.Get(ctx, "key")
		servicetest.Must(t, err)
		return entry
	}
	servicetest.Must(t, stores.State.Set(ctx, "key", &pb.Note{Value: `{"count":1,"later":true}`}))

	servicetest.Must(t, connector.ChangeState(ctx, stores.State, "key", func(c *counter) { c.Count++ }))
	testkit.Equal(t, stored().Record.Value, `{"count":2,"later":true}`)
	servicetest.Must(t, connector.SetState(ctx, stores.State, "key", counter{7}))
	testkit.Equal(t, stored().Record.Value, `{"count":7,"later":true}`)

	before := stored().Revision
	servicetest.Must(t, connector.ChangeState(ctx, stores.State, "key", func(*counter) {}))
	testkit.Equal(t, stored().Revision, before, "the revision after an edit that changes nothing")
}
