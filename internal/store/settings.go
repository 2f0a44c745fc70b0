package store

import (
	"math"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/bus"
)

// WorkspaceLabel is the metadata key under which each stream names its workspace.
const WorkspaceLabel = "openstation.workspace"

// settingsVersion counts the changes to the settings in this file. Raise it with every change, so
// that Migrate in an older release leaves the new settings alone.
const settingsVersion = 2

// settingsLabel is the metadata key that holds the settingsVersion of the release that last wrote
// a stream's settings. Streams of the first release do not have it.
const settingsLabel = "openstation.settings"

// How long records are kept.
const (
	messageTTL      = 7 * 24 * time.Hour // receipts, outcomes and attachments
	endedSessionTTL = 30 * 24 * time.Hour
	deniedSenderTTL = time.Hour
)

// settings gives the configuration of each of a workspace's streams. AllowDirect is off for all of
// them, because on a cluster a direct read can be stale.
type settings struct{ bus *bus.Bus }

func (s settings) turns() jetstream.StreamConfig         { return s.bucket("turns", messageTTL) }
func (s settings) leases() jetstream.StreamConfig        { return s.bucket("leases", s.bus.Timing.LeaseTTL) }
func (s settings) pool() jetstream.StreamConfig          { return s.bucket("pool", 0) }
func (s settings) liveSessions() jetstream.StreamConfig  { return s.bucket("sessions", 0) }
func (s settings) endedSessions() jetstream.StreamConfig { return s.bucket("ended", 0) }
func (s settings) deniedSenders() jetstream.StreamConfig {
	return s.bucket("turned-away", deniedSenderTTL)
}
func (s settings) transcripts() jetstream.StreamConfig { return s.log("transcripts") }
func (s settings) usage() jetstream.StreamConfig       { return s.log("usage") }
func (s settings) budgets() jetstream.StreamConfig     { return s.bucket("budgets", 0) }
func (s settings) approvals() jetstream.StreamConfig   { return s.bucket("approvals", messageTTL) }
func (s settings) reminders() jetstream.StreamConfig   { return s.bucket("reminders", 0) }

// events has no age of its own, because the manifest sets it. See Events.SetRetention.
func (s settings) events() jetstream.StreamConfig {
	subjects := []string{s.bus.Subject("events", "*", "*")}
	return s.complete(jetstream.StreamConfig{Name: s.name("events"), Subjects: subjects})
}

// eventIndex has no age either. Events.KeepIndexed removes a block once its events have expired.
func (s settings) eventIndex() jetstream.StreamConfig { return s.log("event-index") }

func (s settings) receipts(connector string) jetstream.StreamConfig {
	return s.bucket(connector+"-receipts", messageTTL)
}

func (s settings) state(connector string) jetstream.StreamConfig {
	return s.bucket(connector+"-notes", 0)
}

// signIns holds the console's links and sessions. Backups leave it out.
func (s settings) signIns() jetstream.StreamConfig { return s.bucket(SignInStore, SignInTTL) }

// files describes an object store. CreateObjectStore is not used because it turns direct reads on.
func (s settings) files(connector string) jetstream.StreamConfig {
	name := s.name(connector + "-files")
	return s.complete(jetstream.StreamConfig{
		Name:        objectPrefix + name,
		Subjects:    []string{"$O." + name + ".C.>", "$O." + name + ".M.>"},
		MaxAge:      messageTTL,
		Discard:     jetstream.DiscardNew,
		AllowRollup: true,
		// No file has this many chunks. Any such limit makes the server use blocks of 4 MB instead of
		// 8 MB, and it loads a whole block to read one chunk.
		MaxMsgsPerSubject: math.MaxInt32,
	})
}

// all lists the shared streams and those of the given connectors.
func (s settings) all(connectors []string) []jetstream.StreamConfig {
	all := []jetstream.StreamConfig{
		s.turns(), s.leases(), s.pool(), s.liveSessions(), s.endedSessions(), s.deniedSenders(),
		s.transcripts(), s.usage(), s.budgets(), s.events(), s.eventIndex(), s.approvals(), s.reminders(),
	}
	for _, connector := range connectors {
		all = append(all, s.receipts(connector), s.state(connector), s.files(connector))
		if connector == consoleRole {
			all = append(all, s.signIns())
		}
	}
	return all
}

// The prefixes that NATS expects on the streams behind key-value and object stores.
const (
	bucketPrefix = "KV_"
	objectPrefix = "OBJ_"
)

// bucket describes a key-value store whose keys last for ttl after their last write, or for ever
// if ttl is zero. CreateKeyValue is not used because it turns on direct reads and roll-ups. With
// roll-ups, a client that may write one key could clear them all.
func (s settings) bucket(store string, ttl time.Duration) jetstream.StreamConfig {
	name := s.name(store)
	return s.complete(jetstream.StreamConfig{
		Name:              bucketPrefix + name,
		Subjects:          []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: 1,
		MaxAge:            ttl,
		Discard:           jetstream.DiscardNew,
		DenyDelete:        true,
	})
}

// log describes an append-only stream with one subject for each key.
func (s settings) log(store string) jetstream.StreamConfig {
	return s.complete(jetstream.StreamConfig{Name: s.name(store), Subjects: []string{s.bus.Subject(store, "*")}})
}

// name is unambiguous because a workspace's name never contains "--".
func (s settings) name(store string) string { return s.bus.Namespace + "--" + store }

// complete adds the settings that all streams share.
func (s settings) complete(config jetstream.StreamConfig) jetstream.StreamConfig {
	config.Storage = jetstream.FileStorage
	config.Replicas = s.bus.Replicas
	config.Metadata = map[string]string{WorkspaceLabel: s.bus.Namespace, settingsLabel: strconv.Itoa(settingsVersion)}
	if config.MaxMsgsPerSubject == 0 {
		config.MaxMsgsPerSubject = -1 // The server reports "no limit" in this form.
	}
	return config
}
