package erase

// A set's zero value is empty and ready for use.
type set[T comparable] map[T]bool

func (s *set[T]) add(items ...T) {
	if *s == nil {
		*s = set[T]{}
	}
	for _, item := range items {
		(*s)[item] = true
	}
}
