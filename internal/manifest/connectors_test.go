package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// configure returns a manifest in which each key of a connector has the given value.
func configure(spec ConnectorSpec, valueOf func(key settingKey) string) string {
	text := minimal + "people: {ada: {}}\nconnectors:\n  " + spec.Name + ":\n"
	for _, key := range spec.keys {
		switch key.kind {
		case flagKey:
		case tokensKey:
			text += fmt.Sprintf("    %s: {ada: %q}\n", key.name, valueOf(key))
		default:
			text += fmt.Sprintf("    %s: %q\n", key.name, valueOf(key))
		}
	}
	return text
}

func variableOf(key settingKey) string { return "${V_" + key.name + "}" }

func literalOf(key settingKey) string {
	if len(key.allowed) > 0 {
		return key.allowed[0]
	}
	return "host:1"
}

func TestAValueThatIsNotAllowedIsReportedWithItsLine(t *testing.T) {
	t.Parallel()
	const (
		email = "  email:\n    address: a\n    password: p\n    provider: "
		slack = "  slack:\n    bot_token: b\n    app_token: a\n    threads: "
	)
	for settings, fix := range map[string]string{
		email + "gmial": "write one of gmail, microsoft", slack + "all": "write one of follow, mention",
		email + "icloud": "", email + "${PROVIDER}": "", slack + "mention": "", slack + "${MODE:-follow}": "",
	} {
		text := minimal + "connectors:\n" + settings + "\n"
		_, err := Parse(FileName, []byte(text))
		got, line := fmt.Sprint(err), fmt.Sprintf("%s:%d:", FileName, strings.Count(text, "\n"))
		if fix == "" && err != nil || fix != "" && (!strings.Contains(got, fix) || !strings.Contains(got, line)) {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}

func TestEveryRowIsComplete(t *testing.T) {
	t.Parallel()
	taken := []string{ConnectorREPL, ConnectorScheduler, Operator, "bridge", "turnrunner", "executor", "nats", "budget"}
	for _, spec := range ConnectorSpecs() {
		if !regexp.MustCompile(`^[a-z]+$`).MatchString(spec.Name) || slices.Contains(taken, spec.Name) {
			t.Errorf("%q must be an unused name of lower-case letters", spec.Name)
		}
		taken = append(taken, spec.Name)
		if (spec.readID != nil) == spec.senderIsPerson {
			t.Errorf("%s needs exactly one of readID and senderIsPerson", spec.Name)
		}
		if !slices.ContainsFunc(spec.keys, func(key settingKey) bool { return !key.public && key.kind != flagKey }) {
			t.Errorf("%s has no secret key", spec.Name)
		}
	}
}

func TestEveryKeyIsWithheldFromAgents(t *testing.T) {
	t.Parallel()
	for _, spec := range ConnectorSpecs() {
		m := mustParse(t, configure(spec, variableOf))
		for _, key := range spec.keys {
			if key.kind != flagKey && !slices.Contains(m.SecretVariables(), "V_"+key.name) {
				t.Errorf("agents would get the variable of %s.%s", spec.Name, key.name)
			}
		}
		if !slices.Equal(m.Configured(), []string{spec.Name}) || len(m.Warnings()) > 0 {
			t.Errorf("%s: configured %q, with the warnings %v", spec.Name, m.Configured(), m.Warnings())
		}
	}
}

func TestEverySecretInClearIsWarnedOf(t *testing.T) {
	t.Parallel()
	for _, spec := range ConnectorSpecs() {
		warnings := mustParse(t, configure(spec, literalOf)).Warnings().Error()
		for _, key := range spec.keys {
			secret := !key.public && key.kind != flagKey
			if strings.Contains(warnings, "connectors."+spec.Name+"."+key.name) != secret {
				t.Errorf("%s.%s: secret is %t, but the warnings are %q", spec.Name, key.name, secret, warnings)
			}
		}
	}
}

func TestEveryRowDecidesItsDeliveries(t *testing.T) {
	t.Parallel()
	for _, spec := range ConnectorSpecs() {
		job := "schedules: {s: {cron: '@daily', agent: a, message: m, deliver: {connector: %s, chat: a@example.com}}}"
		_, err := Parse(FileName, []byte(configure(spec, variableOf)+fmt.Sprintf(job, spec.Name)))
		if refused := strings.Contains(fmt.Sprint(err), "cannot be delivered"); refused == spec.CanDeliver {
			t.Errorf("%s: CanDeliver is %t, but a delivery gives %v", spec.Name, spec.CanDeliver, err)
		}
	}
}

func TestAConnectorWithoutARowKnowsNobody(t *testing.T) {
	t.Parallel()
	m := mustParse(t, minimal+"people: {ada: {telegram: 1}}")
	for _, sender := range []string{"ada", "1"} {
		if person, listed := m.Identify("unreleased", sender); listed {
			t.Errorf("the sender %q counts as %s", sender, person)
		}
	}
}

func TestSpecOfDoesNotBuildTheTableAgain(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, func() { SpecOf(ConnectorEmail) }); allocations > 0 {
		t.Errorf("SpecOf made %v allocations", allocations)
	}
}
