// Package doctor describes what a check of the operator's set-up found.
package doctor

// Level says how much a finding matters.
type Level int

// The levels, from best to worst.
const (
	OK Level = iota
	Warning
	Failure
)

// A Finding is the result of one check. It never holds a secret.
type Finding struct {
	Level Level
	// Subject is what was checked, such as "telegram login".
	Subject string
	Detail  string
	// Fix is the operator's next step. Only an OK finding has none.
	Fix string
}
