package workspace

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Env is an immutable set of environment variables. The zero value is empty.
type Env struct {
	vars map[string]string
	// model holds the variables that point child processes at a scripted model. Confine sets it.
	model map[string]string
}

// NewEnv reads NAME=value entries, as os.Environ returns them. The last entry
// for a name wins.
func NewEnv(list []string) Env {
	vars := make(map[string]string, len(list))
	for _, entry := range list {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			vars[name] = value
		}
	}
	return Env{vars: vars}
}

// Lookup returns a variable's value, and whether it is set.
func (e Env) Lookup(name string) (string, bool) {
	value, set := e.vars[name]
	return value, set
}

// Get returns a variable's value, or "" if it is unset.
func (e Env) Get(name string) string { return e.vars[name] }

// With returns a copy in which name is set to value.
func (e Env) With(name, value string) Env { return e.overlay(map[string]string{name: value}) }

func (e Env) overlay(layer map[string]string) Env {
	vars := make(map[string]string, len(e.vars)+len(layer))
	maps.Copy(vars, e.vars)
	maps.Copy(vars, layer)
	return Env{vars: vars, model: e.model}
}

// Without returns a copy in which the names are unset.
func (e Env) Without(names ...string) Env {
	vars := maps.Clone(e.vars)
	for _, name := range names {
		delete(vars, name)
	}
	return Env{vars: vars, model: e.model}
}

// List returns NAME=value entries, sorted by name. It is never nil, which
// exec.Cmd would take to mean the process's own environment.
func (e Env) List() []string {
	list := make([]string, 0, len(e.vars))
	for _, name := range slices.Sorted(maps.Keys(e.vars)) {
		list = append(list, name+"="+e.vars[name])
	}
	return list
}

// All yields each name and its value, in no particular order.
func (e Env) All() iter.Seq2[string, string] { return maps.All(e.vars) }

// Only returns a copy in which every other variable is unset.
func (e Env) Only(names ...string) Env {
	vars := maps.Clone(e.vars)
	maps.DeleteFunc(vars, func(name, _ string) bool { return !slices.Contains(names, name) })
	return Env{vars: vars, model: e.model}
}

// String shows no values, so that printing an Env cannot leak a secret.
func (e Env) String() string { return fmt.Sprintf("environment of %d variables", len(e.vars)) }
