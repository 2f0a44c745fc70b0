//go:build slow

package deploy_test

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func plainWorkspace(t *testing.T) *harness.Workspace {
	return harness.New(t, map[string]string{"openstation.yaml": plainManifest})
}

func TestComposeAndDockerfile(t *testing.T) {
	t.Parallel()
	secrets := map[string]string{}
	for _, name := range append(manifest.ConnectorNames(), "executor") {
		secrets[name] = "SECRET_OF_" + name + "=secret"
	}
	d := deploy(t, plainWorkspace(t), secrets)
	want := slices.Sorted(slices.Values(append(natsUsers(), "nats")))
	if got := slices.Sorted(maps.Keys(d.containers)); !slices.Equal(got, want) {
		t.Fatalf("compose.yaml has the services %q, want %q", got, want)
	}
	for _, user := range natsUsers() {
		if variable := "NATS_PASSWORD_" + strings.ToUpper(user); d.environment("nats")[variable] == "" {
			t.Errorf("the nats service does not get %s", variable)
		}
	}
	for _, connector := range manifest.ConnectorNames() {
		if binary := d.image(connector).binary(); binary != "openstation-connector-"+connector {
			t.Errorf("the service %s runs %s", connector, binary)
		}
	}
	for _, target := range []string{"telegram", "slack", "email", "http"} {
		binary := "openstation-connector-" + target
		contains(t, shipped(t, "Dockerfile"),
			"FROM service AS "+target+"\nCOPY --from=build /out/"+binary+" /usr/local/bin/\nENTRYPOINT [\""+binary+"\"]\n")
	}
	for name, c := range d.containers {
		image, runsTools := d.image(name), name == "executor" || name == "operator"
		check := func(holds bool, what string) {
			if !holds {
				t.Errorf("%s must %s", name, what)
			}
		}
		check(image.user == "${UID}:${GID}", "have a target that is not root's")
		check(strings.HasPrefix(image.text, "${"), "have a base image that is a build argument")
		for _, program := range []string{"claude", "python3", " procps "} {
			check(strings.Contains(image.text, program) == runsTools, "have "+program+" exactly if it runs tools")
		}
		check(!runsTools || c.MemLimit > 0 && c.PidsLimit > 0 && c.Init != nil && *c.Init,
			"have an init process, and limits on memory and processes")
		check(c.HealthCheck != nil && len(c.HealthCheck.Test) > 1 || name == "operator", "have a health check")
		check(c.ContainerName == "" && (len(c.Ports) > 0) == (name == "http" || name == "console"),
			"have no fixed name or port, which would stop it scaling")
		always := slices.Contains([]string{"nats", "bridge", "turnrunner", "executor"}, name)
		check(always && c.Profiles == nil || !always && slices.Equal(c.Profiles, []string{name}),
			"have its own profile, or none if it is essential")
		if name == "nats" {
			continue
		}
		check(strings.Contains(image.text, "/out/"+image.binary()+" "), "have its entry point in its image")
		check(name == "operator" || strings.Contains(image.text, "/out/"+c.HealthCheck.Test[1]+" "),
			"have its probe in its image")
		check(c.Volumes[0].Source == d.Dir && c.Volumes[0].ReadOnly != runsTools,
			"mount the workspace's folder, writable exactly if it runs tools")
		for owner := range secrets {
			_, has := d.environment(name)["SECRET_OF_"+owner]
			check(has == (owner == name || name == "operator"), "get only its own secrets, or all if it is the operator")
		}
		for variable, password := range d.environment("nats") {
			if user, ok := strings.CutPrefix(variable, "NATS_PASSWORD_"); ok {
				has := slices.ContainsFunc(d.command(name).Env, func(entry string) bool {
					return strings.Contains(entry, password)
				})
				check(has == strings.EqualFold(user, name), "have no password but its own")
			}
		}
	}

	pinned := regexp.MustCompile(`CLAUDE_VERSION := (\S+)`).FindStringSubmatch(shipped(t, "../Makefile"))[1]
	server := regexp.MustCompile(`nats-server/v2 v(\S+)`).FindStringSubmatch(shipped(t, "../go.mod"))[1]
	contains(t, shipped(t, "Dockerfile"), "${CLAUDE_VERSION:-"+pinned+"}", "${NATS_IMAGE:-nats:"+server+"-")
}

func TestEveryServiceOutlastsTheExecutorsDrain(t *testing.T) {
	t.Parallel()
	d := deploy(t, plainWorkspace(t), nil)
	const margin = 15 * time.Second
	drain, err := time.ParseDuration(d.environment("executor")["OPENSTATION_DRAIN_TIMEOUT"])
	servicetest.Must(t, err)
	for name, c := range d.containers {
		if name == "nats" || name == "operator" {
			continue
		}
		stopsAfter := drain
		if name != "executor" {
			stopsAfter, err = time.ParseDuration(d.environment(name)["OPENSTATION_WAIT_FOR_EXECUTORS"])
			if err != nil || stopsAfter < drain+margin {
				t.Errorf("%s waits %s for a drain of %s (error: %v)", name, stopsAfter, drain, err)
			}
		}
		if grace := c.StopGracePeriod; grace == nil || time.Duration(*grace) < stopsAfter+margin {
			t.Errorf("%s may stop after %s, and has a grace period of %v", name, stopsAfter, grace)
		}
	}
}

func TestSettingsReachTheBuildAndTheContainers(t *testing.T) {
	t.Parallel()
	d := deploy(t, plainWorkspace(t), nil)
	// Each argument of the Dockerfile has a setting in .env, of the same name unless it is listed here.
	settingOf := map[string]string{"UID": "SERVICE_UID", "GID": "SERVICE_GID", "VERSION": "OPENSTATION_VERSION"}
	settings, want := "EXECUTOR_REPLICAS=3\nEXECUTOR_MEMORY=8g\n", types.Mapping{}
	for _, match := range regexp.MustCompile(`(?m)^ARG (\w+)`).FindAllStringSubmatch(shipped(t, "Dockerfile"), -1) {
		if argument := match[1]; argument != "CONNECTOR" {
			want[argument] = "my-" + argument
			settings += cmp.Or(settingOf[argument], argument) + "=" + want[argument] + "\n"
		}
	}
	d.addSettings(settings)
	project, err := d.loadCompose()
	servicetest.Must(t, err)
	for name, c := range project.Services {
		got := c.Build.Args.ToMapping()
		delete(got, "CONNECTOR")
		if !maps.Equal(got, want) {
			t.Errorf("%s is built with %v, want %v", name, got, want)
		}
	}
	if c := project.Services["executor"]; c.GetScale() != 3 || c.MemLimit != 8<<30 {
		t.Errorf("there are %d executors, with %d bytes each", c.GetScale(), c.MemLimit)
	}
}

func TestTheDockerfileNeedsNoBuildKit(t *testing.T) {
	t.Parallel()
	dockerfile := regexp.MustCompile(`(?m)^#.*`).ReplaceAllString(shipped(t, "Dockerfile"), "")
	if found := regexp.MustCompile(`RUN --\w+|--(link|chmod|parents|exclude)\b|<<`).FindString(dockerfile); found != "" {
		t.Errorf("%q needs BuildKit", found)
	}
	earlierStages := dockerfile[:strings.LastIndex(dockerfile, "\nFROM ")]
	if strings.Contains(earlierStages, "${CONNECTOR}") {
		t.Error("without BuildKit, the stages below the connector's cannot be built")
	}
}

func TestTheUnitChecksTheWorkspaceBeforeItStarts(t *testing.T) {
	t.Parallel()
	unit := shipped(t, "openstation@.service")
	contains(t, unit, "\nMemoryMax=", "\nTasksMax=")
	command := regexp.MustCompile(`\nExecStartPre=/usr/local/bin/openstation (.*)`).FindStringSubmatch(unit)
	if command == nil {
		t.Fatal("the unit runs no check")
	}
	w := plainWorkspace(t)
	args := strings.Fields(command[1])
	args[slices.Index(args, "/srv/openstation/%i")] = w.Dir
	succeeds(t, w.Run(args...))
	w.Write("openstation.yaml", strings.Replace(plainManifest, "Skill", "Skill, WebSearch", 1))
	fails(t, w.Run(args...), "gates write")
	w.Write("openstation.yaml", plainManifest+"limitz: {}\n")
	fails(t, w.Run(args...), "openstation.yaml:3")
}

func TestEachBinaryLinksOnlyItsOwn(t *testing.T) {
	t.Parallel()
	const module = "github.com/openstation-dev/openstation/"
	owners := map[string][]string{ // by the start of an import path
		"github.com/go-telegram/":        {"connector-telegram"},
		"github.com/slack-go/":           {"connector-slack"},
		"github.com/gorilla/websocket":   {"connector-slack", "connector-discord"},
		"github.com/disgoorg/":           {"connector-discord"},
		"github.com/emersion/":           {"connector-email"},
		module + "internal/scripted":     nil,
		"github.com/nats-io/nats-server": nil,
		module + "internal/gate":         {"executor"},
		"github.com/spf13/cobra":         nil,
		"github.com/charmbracelet/":      nil,
	}
	services, err := os.ReadDir(filepath.Join(harness.Checkout(t), "services"))
	servicetest.Must(t, err)
	for _, service := range services {
		name := service.Name()
		own, root := module+"services/"+name, module+"cmd/openstation-"+name
		if name == "connector-repl" { // It is part of the command line, and has no binary.
			root = own
		}
		linked := strings.Fields(run(t, exec.Command("go", "list", "-deps", root)))
		if !slices.Contains(linked, own) {
			t.Errorf("%s does not link %s", root, own)
		}
		for _, path := range linked {
			if strings.HasPrefix(path, module+"services/") && !strings.HasPrefix(path+"/", own+"/") {
				t.Errorf("%s imports %s", name, path)
			}
			for library, users := range owners {
				if root != own && strings.HasPrefix(path, library) && !slices.Contains(users, name) {
					t.Errorf("%s links %s", name, path)
				}
			}
		}
	}
}
