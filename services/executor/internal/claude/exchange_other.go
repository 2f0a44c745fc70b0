//go:build !linux

package claude

import "errors"

func exchange(_, _ string) error { return errors.ErrUnsupported }
