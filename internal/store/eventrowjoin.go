package store

// merge adds a later row of the same turn. The first message counts. So does the first outcome, unless only
// the later one is the bridge's.
func (r *Row) merge(later Row) {
	ended := *r
	if later.Ended != 0 && (r.Ended == 0 || later.endedByBridge && !r.endedByBridge) {
		ended = later
	}
	if r.Received == 0 {
		*r = later
	}
	r.Ended, r.Status, r.endedByBridge = ended.Ended, ended.Status, ended.endedByBridge
}

// joinWindow is how many later turns a row waits for, in case one of its events is repeated or overruled.
const joinWindow = 2048

// A rowJoin merges the rows that one turn has in different blocks.
type rowJoin struct {
	each func(Row)
	// window is a ring of the latest rows, and places has each one's index by its turn.
	window []Row
	oldest int
	places map[uint64]int
	// incomplete holds the rows that left the window without their message or their outcome.
	incomplete map[uint64]Row
}

func (j *rowJoin) add(row Row) {
	if place, known := j.places[row.Turn]; known {
		j.window[place].merge(row)
		return
	}
	if earlier, known := j.incomplete[row.Turn]; known {
		delete(j.incomplete, row.Turn)
		earlier.merge(row)
		row = earlier
	}
	if len(j.window) < joinWindow {
		j.places[row.Turn], j.window = len(j.window), append(j.window, row)
		return
	}
	leaving := j.window[j.oldest]
	delete(j.places, leaving.Turn)
	if leaving.Received != 0 && leaving.Ended != 0 {
		j.each(leaving)
	} else {
		j.incomplete[leaving.Turn] = leaving
	}
	j.window[j.oldest], j.places[row.Turn] = row, j.oldest
	j.oldest = (j.oldest + 1) % joinWindow
}

func (j *rowJoin) finish() {
	pass := func(row Row) {
		if row.Received != 0 {
			j.each(row)
		}
	}
	for _, row := range j.incomplete {
		pass(row)
	}
	for i := range j.window {
		pass(j.window[(j.oldest+i)%len(j.window)])
	}
}
