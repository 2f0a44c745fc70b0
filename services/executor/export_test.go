package executor

import "time"

// WithPatience shortens the waits for an approver and for a stage's command.
func (o Options) WithPatience(approval, stage time.Duration) Options {
	o.approvalPatience, o.stageTimeout = approval, stage
	return o
}
