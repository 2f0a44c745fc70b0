package manifest

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const (
	teamStart = `name: n
agents: {a: {approvers: [ada, cy, operator]}}
routes: [{people: [cy], agent: a}, {people: [ada], agent: a}]
connectors: {http: {tokens: {ada: a, cy: c}}}
`
	adaLine = "  ada: {telegram: [1, 11], slack: U1, email: ada@x.io}\n"
	cyLine  = "  cy: {telegram: 3}\n"
	team    = teamStart + "people:\n" + adaLine + cyLine

	everyone  = "1 11 U1 ada@x.io ada 3 cy"
	withoutCy = "1 11 U1 ada@x.io ada"
)

// admitted returns the ids that m knows, of those that the tests use.
func admitted(m *Manifest) string {
	var known []string
	const senders = "telegram:1 telegram:11 slack:U1 email:ada@x.io http:ada telegram:3 http:cy telegram:4 http:dee"
	for _, sender := range strings.Fields(senders) {
		connector, id, _ := strings.Cut(sender, ":")
		if _, listed := m.Identify(connector, id); listed {
			known = append(known, id)
		}
	}
	return strings.Join(known, " ")
}

func TestARejectedEditOnlyRemovesAccess(t *testing.T) {
	t.Parallel()
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(team) }
	for name, c := range map[string]struct{ text, want string }{
		"a person removed":       {edit(cyLine, ""), withoutCy},
		"a person commented out": {edit(cyLine, "#"+cyLine), withoutCy},
		"a person renamed":       {edit("  cy:", "  dee:"), withoutCy},
		"a person replaced":      {edit(cyLine, "  dee: {telegram: 4}\n"), withoutCy},
		"ids removed":            {edit("[1, 11], slack: U1, email: ada@x.io", "1") + "typo:", "1 ada 3 cy"},
		"an id moved": {edit("[1, 11]", "[1, 11, 3]", "{telegram: 3}", "{}") + "typo:",
			withoutCy + " cy"},
		"a token removed":               {edit(", cy: c", "") + "typo:", withoutCy + " 3"},
		"the section removed":           {teamStart, ""},
		"the section emptied":           {teamStart + "people:\n", ""},
		"an empty list":                 {teamStart + "people: []", ""},
		"an empty list in invalid YAML": {teamStart + "people: [\n]\nlimits: {", ""},
		"an empty list of tokens":       {edit("{ada: a, cy: c}", "[]"), "1 11 U1 ada@x.io 3"},
		"the next key indented":         {edit(cyLine, " limits:\n  a: 1\n"), withoutCy},
		"the next key after a tab":      {edit(cyLine, "\troles: {}\n"), withoutCy},
		"the console's key indented":    {edit(cyLine, " console:\n  listen: x\n"), withoutCy},
		"the key itself indented":       {edit("people:\n", " people:\n", cyLine, ""), withoutCy},
		"a person indented wrongly":     {edit(cyLine, cyLine[1:]), everyone},
		"the section misspelt":          {edit("people:\n", "poeple:\n", cyLine, ""), withoutCy},
		"invalid YAML above":            {edit("cy, operator]", "", cyLine, ""), withoutCy},
		"invalid YAML below":            {edit("people:\n", "people: # us\n\n# first\n", cyLine, "limits: {\n"), withoutCy},
		"invalid YAML with CRLF":        {strings.ReplaceAll(edit(cyLine, "limits: {\n"), "\n", "\r\n"), withoutCy},
		"invalid YAML among people":     {edit(cyLine, "  cy: {\n"), everyone},
		"people as a list":              {teamStart + "people: [ada]", everyone},
		"misspelt tokens":               {edit("tokens", "tokns"), everyone},
		"an unrelated mistake":          {team + "typo:", everyone},
		"an empty file":                 {"", everyone},
		"not a manifest":                {"hello: there", everyone},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, save, _ := open(t, team)
			before := source.Current()
			save(c.text)
			if got := admitted(source.Current()); got != c.want || source.Rejection() == nil {
				t.Errorf("admits %q, want %q; rejection: %v", got, c.want, source.Rejection())
			}
			if admitted(before) != everyone || len(before.Agents["a"].Approvers) != 3 {
				t.Error("the manifest from before the edit was modified")
			}
		})
	}
}

func TestARemovalLastsUntilAValidFileListsThePerson(t *testing.T) {
	t.Parallel()
	source, save, _ := open(t, team)
	for _, text := range []string{teamStart + "people:\n" + adaLine, "{{{", team + "typo:"} {
		save(text)
		m := source.Current()
		if admitted(m) != withoutCy || !slices.Equal(m.Agents["a"].Approvers, []string{"ada", Operator}) {
			t.Errorf("%q admits %q, with the approvers %q", text, admitted(m), m.Agents["a"].Approvers)
		}
		if agent, routed := m.Route(Origin{Connector: ConnectorTelegram}); routed {
			t.Errorf("the removed person's route now leads anyone to %s", agent)
		}
	}
	save(team)
	if m := source.Current(); admitted(m) != everyone || len(m.Agents["a"].Approvers) != 3 {
		t.Errorf("with cy listed again it admits %q", admitted(m))
	}
	if err := source.Rejection(); err != nil {
		t.Errorf("the repaired file is rejected: %v", err)
	}
}

func TestAWatchedSourceSeesARemovalWithoutAMessage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		source, save, _ := open(t, team)
		go source.Watch(t.Context(), time.Second)
		save(teamStart + "people:\n" + adaLine)
		time.Sleep(time.Second) // The clock is fake.
		synctest.Wait()
		save("{{{")
		if got := admitted(source.Current()); got != withoutCy {
			t.Errorf("admits %q", got)
		}
	})
}

func TestRemovingATokenNeedsNoRestart(t *testing.T) {
	t.Parallel()
	source, save, _ := open(t, team)
	save(strings.Replace(team, ", cy: c", "", 1))
	if got := admitted(source.Current()); got != withoutCy+" 3" || source.Rejection() != nil {
		t.Errorf("admits %q; rejection: %v", got, source.Rejection())
	}
}

func TestANewTokenUnderAnOldNameDoesNotBringBackTheOldToken(t *testing.T) {
	t.Parallel()
	source, save, log := open(t, team)
	for _, step := range []struct {
		token, mistake string
		works          Template
	}{
		{"", "", ""}, {", cy: new", "", "new"}, {", cy: newer", "", "newer"}, {", cy: newest", "typo:", ""},
		{", cy: newer", "typo:", ""}, {", cy: c", "", "c"},
	} {
		save(strings.Replace(team, ", cy: c", step.token, 1) + step.mistake)
		var works Template
		if _, listed := source.Current().Identify(ConnectorHTTP, "cy"); listed {
			works = source.Current().Connectors.tokens()["cy"]
		}
		if works != step.works {
			t.Errorf("with %q and %q, the token %q works, want %q", step.token, step.mistake, works, step.works)
		}
	}
	if strings.Contains(log.String(), "needs a restart") {
		t.Errorf("the log asks for a restart:\n%s", log)
	}
}

func TestARejectedEditRevokesATriggersSecret(t *testing.T) {
	t.Parallel()
	const trigger = "triggers: {ci: {secret: '${OLD}', agent: a, message: m}}\n"
	for edit, want := range map[string]Template{
		trigger: "${OLD}", strings.Replace(trigger, "secret", "secert", 1): "${OLD}", "triggers: {ci: {\n": "${OLD}",
		"": "", strings.Replace(trigger, "OLD", "NEW", 1): "", "triggers: {ci: {agent: a}}\n": "",
	} {
		source, save, _ := open(t, team+trigger)
		before := source.Current()
		save(team + edit + "typo:")
		m := source.Current()
		if got := m.Triggers["ci"].Secret; got != want || !slices.Contains(m.SecretVariables(), "OLD") {
			t.Errorf("after %q the secret is %q, and agents do not get %q", edit, got, m.SecretVariables())
		}
		if before.Triggers["ci"].Secret != "${OLD}" {
			t.Error("the manifest from before the edit was modified")
		}
	}
}

func TestAgentsDoNotGetTheSecretsThatARejectedEditAdds(t *testing.T) {
	t.Parallel()
	source, save, log := open(t, team)
	before := source.Current()
	save(strings.Replace(team, "cy: c}", "cy: c, dee: '${TOKEN}'}", 1) +
		"triggers: {ci: {secret: '${SECRET}', agent: a, message: m}}\ntypo:")
	m := source.Current()
	if got := m.SecretVariables(); !slices.Equal(got, []string{"SECRET", "TOKEN"}) {
		t.Errorf("the secret variables are %q", got)
	}
	if admitted(m) != everyone || len(m.Triggers) > 0 || strings.Contains(log.String(), "lost their access") {
		t.Errorf("the edit changed who has access: it admits %q, and the log is:\n%s", admitted(m), log)
	}
	if len(before.SecretVariables()) > 0 {
		t.Error("the manifest from before the edit was modified")
	}
}

func TestNoOtherPersonIsSuggestedForARemovedOne(t *testing.T) {
	t.Parallel()
	_, err := Parse(FileName, []byte(teamStart+"people: {ada: {}, ty: {}}"))
	if problems := Describe(err); len(problems) != 3 || strings.Contains(err.Error(),
		`"ty"`) || strings.Count(err.Error(), "fix: remove") != 3 {
		t.Errorf("got %v", err)
	}
}

func TestOpenRejectedFindsTheName(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{team: "n", teamStart: "n", team + "limits: {": "n", "{{{": "default",
		"name: a/b": "default"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		source, err := OpenRejected(dir, "default", slog.New(slog.DiscardHandler))
		if err != nil || source.Current().Name != want {
			t.Errorf("%q did not give the name %q (error: %v)", text, want, err)
		}
		if _, err := OpenRejected(dir, "", slog.New(slog.DiscardHandler)); (err != nil) != (want == "default") {
			t.Errorf("%q with no default name: %v", text, err)
		}
	}
}
