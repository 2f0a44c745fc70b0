//go:build !linux

package stack

import "errors"

func mountTmpfs(string, int64) error { return errors.ErrUnsupported }

func resizeTmpfs(string, int64) error { return errors.ErrUnsupported }

func unmount(string) error { return errors.ErrUnsupported }
