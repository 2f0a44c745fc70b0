package cli

import (
	"slices"
	"testing"
)

func TestMemoryIsTrimmedOnceAfterEachBurstAndNeverDuringOne(t *testing.T) {
	busy := slices.Repeat([]uint64{50 << 20}, 30)
	idle := slices.Repeat([]uint64{10 << 10}, 60)
	var l lull
	var total uint64
	var trims []int
	for second, allocated := range slices.Concat(busy, idle[:5], busy, idle, busy, idle) {
		if total += allocated; l.due(total) {
			trims = append(trims, second+1)
		}
	}
	if want := []int{65 + quietSeconds, 155 + quietSeconds}; !slices.Equal(trims, want) {
		t.Errorf("trimmed after seconds %v, want %v", trims, want)
	}
}
