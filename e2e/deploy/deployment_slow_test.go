//go:build slow

// Package deploy_test tests what is in deploy/ without a Docker engine: it runs
// each service of the compose file as a local process.
package deploy_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const plainManifest = "name: shop\nagents: {a: {allow: [Skill]}}\n"

// A deployment is a copy of deploy/ that is set up for a workspace.
type deployment struct {
	*harness.Workspace
	t          *testing.T
	dir        string
	containers types.Services
	// nats and monitor replace the NATS container's two addresses.
	nats, monitor string
}

// deploy runs the set-up script, and gives services their secrets.
func deploy(t *testing.T, w *harness.Workspace, secrets map[string]string) *deployment {
	t.Helper()
	d := &deployment{
		Workspace: w, t: t, dir: filepath.Join(t.TempDir(), "deploy"),
		nats: freeAddress(t), monitor: freeAddress(t),
	}
	// The layout is that of a release archive, which has the binaries above deploy/.
	const generator = "openstation-natsconf"
	servicetest.Must(t, os.Mkdir(d.dir, 0o700))
	servicetest.Must(t, os.Symlink(harness.Binary(t, generator), filepath.Join(d.dir, "..", generator)))
	for _, name := range []string{"setup", "compose.yaml"} {
		servicetest.Must(t, os.WriteFile(filepath.Join(d.dir, name), []byte(shipped(t, name)), 0o700))
	}
	run(t, d.setup(w.Dir))
	for name, content := range secrets {
		servicetest.Must(t, os.WriteFile(filepath.Join(d.dir, "secrets", name+".env"), []byte(content), 0o600))
	}
	project, err := d.loadCompose()
	servicetest.Must(t, err)
	d.containers = project.Services
	return d
}

func (d *deployment) setup(workspace string) *exec.Cmd {
	return exec.Command("sh", filepath.Join(d.dir, "setup"), workspace)
}

// addSettings appends lines to .env.
func (d *deployment) addSettings(lines string) {
	file := filepath.Join(d.dir, ".env")
	servicetest.Must(d.t, os.WriteFile(file, []byte(read(d.t, file)+lines), 0o600))
}

// loadCompose reads compose.yaml and .env with Docker Compose's own loader, with
// every profile on and none of this process's variables.
func (d *deployment) loadCompose() (*types.Project, error) {
	options, err := cli.NewProjectOptions([]string{filepath.Join(d.dir, "compose.yaml")},
		cli.WithWorkingDirectory(d.dir), cli.WithEnvFiles(filepath.Join(d.dir,
			".env")), cli.WithDotEnv, cli.WithProfiles([]string{"*"}))
	if err != nil {
		return nil, err
	}
	return options.LoadProject(d.t.Context())
}

// environment returns the variables that a service's container gets.
func (d *deployment) environment(name string) types.Mapping {
	return d.containers[name].Environment.ToMapping()
}

// command prepares a service's entry point, command and environment. Only its
// mounts' paths and its addresses are changed, to this machine's.
func (d *deployment) command(name string, args ...string) *exec.Cmd {
	d.t.Helper()
	c := d.containers[name]
	local := []string{
		"nats:4222", d.nats, "0.0.0.0:4222", d.nats, "127.0.0.1:8222", d.monitor,
		"0.0.0.0:9090", "127.0.0.1:0", "0.0.0.0:8080", "127.0.0.1:0", "0.0.0.0:8090", "127.0.0.1:0",
		"/tmp/", d.t.TempDir() + "/",
	}
	for _, volume := range c.Volumes {
		if volume.Type == "volume" {
			volume.Source = filepath.Join(d.dir, "volumes", volume.Source)
		}
		local = append(local, volume.Target, volume.Source)
	}
	here := strings.NewReplacer(local...)
	if args == nil {
		args = c.Command
	}
	cmd := exec.Command(harness.Binary(d.t, d.image(name).binary()))
	for _, arg := range args {
		cmd.Args = append(cmd.Args, here.Replace(arg))
	}
	cmd.Dir, cmd.Env = d.Dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.t.TempDir()}
	for variable, value := range d.environment(name) {
		if variable != "OPENSTATION_CLAUDE" { // It comes from the test, and is a path here already.
			value = here.Replace(value)
		}
		cmd.Env = append(cmd.Env, variable+"="+value)
	}
	return cmd
}

func (d *deployment) start(name string) *harness.Process {
	d.t.Helper()
	p := harness.Start(d.t, d.command(name))
	if name == "nats" {
		p.AwaitLog("Server is ready")
	}
	return p
}

// startNATSWith starts a server whose configuration adds to the shipped one.
func (d *deployment) startNATSWith(name, more string) *harness.Process {
	file := filepath.Join(d.dir, name+".conf")
	servicetest.Must(d.t, os.WriteFile(file, []byte("include nats.conf\n"+more), 0o600))
	cmd := d.command("nats")
	cmd.Args = append(cmd.Args[:1], "--config", file, "--store_dir", d.t.TempDir())
	p := harness.Start(d.t, cmd)
	p.AwaitLog("Server is ready")
	return p
}

// url is what a service logs in with.
func (d *deployment) url(name string) string {
	return strings.Replace(d.environment(name)["OPENSTATION_NATS_URL"], "nats:4222", d.nats, 1)
}

// An image is a target of the Dockerfile, with all that it inherits.
type image struct{ text, user, entrypoint string }

// image returns the image of a service, with its CONNECTOR argument filled in.
func (d *deployment) image(service string) image {
	build := d.containers[service].Build
	dockerfile := regexp.MustCompile(`(?m)^#.*`).ReplaceAllString(shipped(d.t, "Dockerfile"), "")
	dockerfile = strings.ReplaceAll(dockerfile, "${CONNECTOR}", build.Args.ToMapping()["CONNECTOR"])
	instruction := regexp.MustCompile(`(?m)^USER (.*)|^ENTRYPOINT \["(.*)"\]`)
	all := map[string]image{}
	for _, text := range strings.Split(dockerfile, "\nFROM ")[1:] {
		words := strings.Fields(text) // BASE AS NAME
		i := image{text: all[words[0]].text + text}
		for _, match := range instruction.FindAllStringSubmatch(i.text, -1) {
			if match[1] != "" {
				i.user = match[1]
			} else {
				i.entrypoint = match[2]
			}
		}
		all[words[2]] = i
	}
	return all[build.Target]
}

// binary returns the name of the command that the image's entry point is a copy of.
func (i image) binary() string {
	renamed := regexp.MustCompile(`/out/(\S+) /usr/local/bin/` + i.entrypoint + `\n`)
	if match := renamed.FindStringSubmatch(i.text); match != nil {
		return match[1]
	}
	return i.entrypoint
}

// natsUsers returns the services that log in to NATS.
func natsUsers() []string {
	return append(manifest.RoutedNames(), "bridge", "turnrunner", "executor", "scheduler", "operator")
}

func shipped(t *testing.T, name string) string {
	return read(t, filepath.Join(harness.Checkout(t), "deploy", name))
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	servicetest.Must(t, err)
	return string(content)
}

// run returns the output of a command that must succeed.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return string(output)
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %.2000q", want, got)
		}
	}
}

func succeeds(t *testing.T, r harness.Result) string {
	t.Helper()
	if r.Status != 0 {
		t.Fatalf("the command failed: %+v", r)
	}
	return r.Stdout
}

func fails(t *testing.T, r harness.Result, why string) {
	t.Helper()
	if r.Status == 0 || !strings.Contains(r.Stderr, why) {
		t.Errorf("got %+v, want a failure with %q", r, why)
	}
}

// freeAddress picks a port below those that the system hands out, so that no
// outgoing connection takes it while its server is down.
func freeAddress(t *testing.T) (address string) {
	servicetest.Eventually(t, "a free port", func() bool {
		address = fmt.Sprint("127.0.0.1:", 32_000+rand.N(768))
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil && !taken(address)
	})
	return address
}

var handedOut sync.Map

func taken(address string) bool {
	_, before := handedOut.LoadOrStore(address, true)
	return before
}
