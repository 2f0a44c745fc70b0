//go:build slow

package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/backoff"
)

// TestChaos makes a short run to a fixed plan, with the race detector in each service's own binary. These
// variables change that:
//
//	CHAOS_FULL=1    makes a full run to a new plan, on binaries without the race detector
//	CHAOS_MESSAGES  gives that run another number of messages, with faults and a span in proportion
//	CHAOS_FAULTS    gives it another number of faults
//	CHAOS_SEED      picks the plan
//	CHAOS_SAVED     names the folder of a failed run, to check its histories again instead
func TestChaos(t *testing.T) {
	if dir := os.Getenv("CHAOS_SAVED"); dir != "" {
		judge(t, check(loadHistories(t, dir)...), nil)
		return
	}
	size, seed := short, numberIn(t, "CHAOS_SEED", shortSeed)
	if os.Getenv("CHAOS_FULL") == "1" {
		messages := numberIn(t, "CHAOS_MESSAGES", fullMessages)
		faults := numberIn(t, "CHAOS_FAULTS", fullFaults*messages/fullMessages)
		size = longSize(messages, faults, fullSpan/fullMessages*time.Duration(messages))
		seed = numberIn(t, "CHAOS_SEED", int(rand.Int32()))
	}
	fmt.Printf("Seed %d: %d messages and %d faults over %s\n", seed, size.messages, size.faults, size.span)

	_, noDisks := stack.MountDisk(t)
	if noDisks != nil && os.Getenv("CI") == "true" && os.Geteuid() == 0 {
		t.Fatal(noDisks)
	} else if noDisks != nil {
		fmt.Printf("No disk is filled in this run, and a pause takes the place of each full disk: %v\n", noDisks)
	}

	deployments := size.deployments()
	runners, histories := make([]*runner, len(deployments)), make([]history, len(deployments))
	var planned []faultKind
	var verdict string
	// This runs after every process has ended, so it also sees a race report that comes last.
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		dir := filepath.Join(harness.Checkout(t), "bin", "chaos", fmt.Sprintf("seed-%d-%d", seed, time.Now().Unix()))
		for i, s := range runners {
			if s != nil {
				s.save(dir, histories[i])
			}
		}
		writeFile(t, filepath.Join(dir, "report.txt"), []byte(cmp.Or(verdict, "The run ended before it was checked.\n")))
		t.Logf("%s\nThe report, the histories and all logs are in %s", verdict, dir)
	})
	for i, d := range deployments {
		if noDisks != nil {
			d = d.withoutDisks()
		}
		runners[i], planned = newRunner(t, d, noDisks == nil), append(planned, d.kinds...)
	}

	playing, stopProgress := context.WithCancel(t.Context())
	go printProgress(playing, runners)
	var players sync.WaitGroup
	for i, s := range runners {
		players.Go(func() {
			s.play(newPlan(uint64(seed), s.deployment), &histories[i])
			fmt.Printf("%s ended after %s\n", s.name, time.Since(s.began).Round(time.Second))
		})
	}
	players.Wait()
	stopProgress()
	verdict = judge(t, check(histories...), planned)
}

// judge prints and returns the verdict. The test fails on a violation, and if something that was planned
// never took effect.
func judge(t *testing.T, r *report, planned []faultKind) (verdict string) {
	verdict = r.String()
	for _, missing := range r.missing(planned) {
		verdict += "FAILED: the run proves too little, because it lacks " + missing + "\n"
		t.Fail()
	}
	if len(r.violations) > 0 {
		t.Fail()
	}
	fmt.Print(verdict)
	return verdict
}

func printProgress(ctx context.Context, runners []*runner) {
	for began := time.Now(); backoff.Sleep(ctx, 30*time.Second) == nil; {
		line := time.Since(began).Round(time.Second).String()
		for _, s := range runners {
			line += fmt.Sprintf("; %s: %d sent, %d ended, %d of %d faults", s.name, s.progress.sent.Load(),
				s.progress.ended.Load(), s.progress.faults.Load(), s.faults)
		}
		fmt.Println(line)
	}
}

// numberIn returns the number in a variable, or otherwise if the variable is empty.
func numberIn(t *testing.T, variable string, otherwise int) int {
	text := os.Getenv(variable)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		t.Fatalf("%s is %q: use a whole number", variable, text)
	}
	return int(n)
}
