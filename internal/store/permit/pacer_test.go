package permit

import (
	"testing"
	"time"
)

func TestOnlyABusyWriterPauses(t *testing.T) {
	const commit = 10 * time.Millisecond
	pausesIn := func(period, gap time.Duration) (pauses int) {
		var pace pacer
		start := time.Now()
		for now := start; now.Sub(start) < period; now = now.Add(commit + gap) {
			if pause := pace.after(now, now.Add(commit), time.Second); pause > 0 {
				if pause < 3*commit {
					t.Fatalf("a pause of %s is too short for another process's read and write", pause)
				}
				pauses++
				now = now.Add(pause)
			}
		}
		return pauses
	}
	if pauses := pausesIn(10*time.Second, commit); pauses != 9 {
		t.Errorf("a busy writer paused %d times in 10 s, want 9", pauses)
	}
	if pauses := pausesIn(10*time.Second, 5*commit); pauses != 0 {
		t.Errorf("a writer that leaves gaps paused %d times", pauses)
	}
}
