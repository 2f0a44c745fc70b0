package permit

import "time"

// commitsPerPause is the length of a pause, in commits. After a conflict, another process needs a read and
// a write, and it may be in the middle of a failing write when the pause begins.
const commitsPerPause = 4

// A pacer makes a busy writer pause from time to time. The writer that wrote last needs no read before its
// next write. If it never paused, every write of another process would conflict, and that process could
// not renew its tickets.
type pacer struct {
	busySince, lastEnd time.Time
}

// after notes a commit, and returns how long the writer must pause now. A writer pauses once it has been
// busy for the length of limit.
func (p *pacer) after(began, ended time.Time, limit time.Duration) time.Duration {
	pause := min(commitsPerPause*ended.Sub(began), limit)
	if began.Sub(p.lastEnd) >= pause {
		p.busySince = ended
	}
	p.lastEnd = ended
	if ended.Sub(p.busySince) < limit {
		return 0
	}
	p.busySince = ended.Add(pause)
	return pause
}
