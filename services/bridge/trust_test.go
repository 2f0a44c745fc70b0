package bridge

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	anyCaller    = "any caller"
	noCaller     = "no caller"
	namesAnAgent = "HTTP, the console or the terminal"
	// The command line starts an executor of its own in both of these roles.
	schedulerOrTerminal = "the scheduler or the terminal"
)

// setters says who may set each field of an Envelope and of the messages in it.
func setters() map[string]string {
	all := map[string]string{"Envelope.connector": noCaller, "Envelope.resumes_run": noCaller}
	for caller, fields := range map[string][]string{
		anyCaller: {
			"Envelope.key", "Envelope.conversation", "Envelope.chats", "Envelope.direct", "Envelope.sender",
			"Envelope.text", "Envelope.quote", "Envelope.attachments", "Envelope.attended", "Envelope.problem",
			"Envelope.discreet", "Envelope.command_mark", "Envelope.one_off", "Sender.id", "Sender.name",
			"Quote.author", "Quote.text", "File.object", "File.name", "File.media_type", "File.size",
			"Envelope.relation", "Relation.continues", "Relation.more_expected", "Relation.backlog",
			"File.voice", "Voice.kind", "Voice.seconds", "Voice.transcribed_by_channel",
			"Relation.pressed", "Relation.edits", "Envelope.reply_address",
			"Envelope.replies_to", "ReplyTarget.message", "ReplyTarget.thread",
		},
		manifest.ConnectorREPL: {"Envelope.cancels"},
		schedulerOrTerminal:    {"Envelope.executor_tag"},
		namesAnAgent:           {"Envelope.agent"},
		manifest.ConnectorConsole: {
			"Envelope.viewing_as", "Envelope.action", "ConsoleAction.stop_turn", "ConsoleAction.run_as_turn",
			"ConsoleAction.cancel_reminder", "ConsoleAction.reminder_owner",
		},
		manifest.ConnectorScheduler: {
			"Envelope.job", "Job.schedule", "Job.trigger", "Job.preamble", "Job.reminder",
			"ReminderRun.id", "ReminderRun.person", "ReminderRun.origin", "ReminderRun.task", "ReminderRun.due",
			"ReminderRun.timezone", "Timestamp.seconds", "Timestamp.nanos",
			"ReminderOrigin.connector", "ReminderOrigin.sender", "ReminderOrigin.chats", "ReminderOrigin.direct",
			"ReminderOrigin.conversation", "ReminderOrigin.agent",
		},
	} {
		for _, field := range fields {
			all[field] = caller
		}
	}
	return all
}

// fill sets the fields of m that include accepts, at every depth. If unknown is
// true, it also gives each message a field that this release does not know.
func fill(t *testing.T, m protoreflect.Message, unknown bool, include func(setter string) bool) {
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		name := string(m.Descriptor().Name() + "." + field.Name())
		setter, classified := setters()[name]
		if !classified {
			t.Fatalf("decide who may set %s: add it to setters, and to trustedEnvelope if a caller may", name)
		}
		if !include(setter) {
			continue
		}
		value := m.NewField(field)
		if field.IsList() {
			value = value.List().NewElement()
		}
		switch field.Kind() {
		case protoreflect.MessageKind:
			fill(t, value.Message(), unknown, include)
		case protoreflect.StringKind:
			value = protoreflect.ValueOfString(name)
		case protoreflect.BoolKind:
			value = protoreflect.ValueOfBool(true)
		case protoreflect.Int32Kind:
			value = protoreflect.ValueOfInt32(7)
		case protoreflect.Int64Kind:
			value = protoreflect.ValueOfInt64(7)
		case protoreflect.EnumKind:
			value = protoreflect.ValueOfEnum(1)
		default:
			t.Fatalf("fill cannot set %s, whose kind is %s", name, field.Kind())
		}
		if field.IsList() {
			m.Mutable(field).List().Append(value)
		} else {
			m.Set(field, value)
		}
	}
	if unknown {
		m.SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
	}
}

func allCallers() []string {
	return append(manifest.ConnectorNames(), manifest.ConnectorREPL, manifest.ConnectorScheduler)
}

func TestACallerSetsOnlyItsOwnFields(t *testing.T) {
	t.Parallel()
	sent := &pb.Envelope{}
	fill(t, sent.ProtoReflect(), true, func(string) bool { return true })
	for _, caller := range allCallers() {
		want := &pb.Envelope{Connector: caller}
		fill(t, want.ProtoReflect(), false, func(setter string) bool {
			if setter == schedulerOrTerminal {
				return caller == manifest.ConnectorScheduler || caller == manifest.ConnectorREPL
			}
			if setter == namesAnAgent {
				return caller == manifest.ConnectorHTTP || caller == manifest.ConnectorConsole || caller == manifest.ConnectorREPL
			}
			return slices.Contains([]string{anyCaller, caller}, setter)
		})
		if got := trustedEnvelope(caller, sent); !proto.Equal(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", caller, got, want)
		}
	}
}

func TestOnlyTheTerminalGetsAToolsTarget(t *testing.T) {
	t.Parallel()
	progress := &pb.Progress{Tool: "Bash", ToolTarget: "cat notes.md"}
	for _, caller := range allCallers() {
		got := visibleProgress(caller, progress)
		if got.Tool != "Bash" || (got.ToolTarget != "") != (caller == manifest.ConnectorREPL) {
			t.Errorf("%s gets %v", caller, got)
		}
	}
}
