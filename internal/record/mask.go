package record

import (
	"encoding/json"
	"net/url"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/telemetry"
	"github.com/openstation-dev/openstation/internal/workspace"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// secretName matches the name of a variable that holds a secret by convention.
var secretName = lazy.Compile(`(?i)(TOKEN|SECRET|PASSWORD|PASSWD|APIKEY|(^|_)(PASS|KEY|PAT)|_PWD)$`)

// urlPassword matches the password in scheme://user:password@host.
var urlPassword = lazy.Compile(`://[^:/@\s]*:([^/\s]+)@`)

// secrets holds the values that must not reach the record. There are more of them than a log hides,
// because a tool's result can hold a tool's own credentials.
type secrets struct {
	env   *service.Runtime
	found telemetry.Secrets
	// examined holds each variable that addVariable has seen, as a key of type variable.
	examined sync.Map
}

type variable struct{ name, value string }

// hider returns a function that masks every secret that the service has seen. It reads the env_file
// again, because an edit to that file reaches the next turn's tools.
func (s *secrets) hider(m *manifest.Manifest) func(string) string {
	variables, err := workspace.LoadEnv(s.env.Environ, s.env.Root, m)
	if err != nil {
		variables = s.env.Environ // No tool runs with an env_file that cannot be read.
	}
	// A template that cannot be resolved gives no value, here or to a tool.
	resolve := func(template manifest.Template) string {
		value, _ := template.Resolve(variables.Lookup)
		return value
	}
	for _, credential := range m.Credentials() {
		s.found.Add(resolve(credential))
	}
	for name, value := range variables.All() {
		s.addVariable(name, value)
	}
	for name, template := range m.Env {
		s.addVariable(name, resolve(template))
	}
	for _, agent := range m.Agents {
		for name, template := range agent.Env {
			s.addVariable(name, resolve(template))
		}
	}
	return func(text string) string { return signin.Redact(s.env.Secrets.Hide(s.found.Hide(text))) }
}

// addVariable remembers a variable's value if its name marks it as secret, and the password of a URL in it.
func (s *secrets) addVariable(name, value string) {
	if _, examined := s.examined.Load(variable{name, value}); examined {
		return
	}
	defer s.examined.Store(variable{name, value}, nil) // Only then may another event skip the variable.
	if secretName.MatchString(name) {
		s.found.Add(value)
	}
	for _, match := range urlPassword.FindAllStringSubmatch(value, -1) {
		s.found.Add(match[1])
		if decoded, err := url.PathUnescape(match[1]); err == nil {
			s.found.Add(decoded)
		}
	}
}

// mask hides the secrets in what an event says. It leaves alone the fields that say whose turn it is.
func mask(event *pb.Event, hide func(string) string) {
	if called := event.GetCalled(); called != nil {
		called.Input = maskJSON(called.Input, hide)
	}
	message := event.ProtoReflect()
	if kind := message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")); kind != nil {
		maskStrings(message.Get(kind).Message(), hide)
	}
}

// maskStrings visits every string in a message, so that a new field is masked without a change here.
func maskStrings(message protoreflect.Message, hide func(string) string) {
	masked := func(field protoreflect.FieldDescriptor, value protoreflect.Value) protoreflect.Value {
		if field.Kind() == protoreflect.StringKind {
			return protoreflect.ValueOfString(strings.ToValidUTF8(hide(value.String()), "\uFFFD"))
		}
		if field.Kind() == protoreflect.MessageKind {
			maskStrings(value.Message(), hide)
		}
		return value
	}
	for field, value := range message.Range {
		if !field.IsList() {
			message.Set(field, masked(field, value))
			continue
		}
		for i := range value.List().Len() {
			value.List().Set(i, masked(field, value.List().Get(i)))
		}
	}
}

// jsonScalar matches a string or a number in JSON text.
var jsonScalar = lazy.Compile(`"(?:[^"\\]|\\.)*"|[-\d][-+.\deE]*`)

// maskJSON hides secrets one value at a time. That finds a secret whichever way it was escaped, and keeps
// the JSON valid.
func maskJSON(data []byte, hide func(string) string) []byte {
	return jsonScalar.ReplaceAllFunc(data, func(scalar []byte) []byte {
		text := string(scalar)
		_ = json.Unmarshal(scalar, &text) // A number stays as it is written.
		hidden := hide(text)
		if hidden == text {
			return scalar
		}
		quoted, _ := json.Marshal(hidden) // A string always encodes.
		return quoted
	})
}
