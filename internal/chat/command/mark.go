package command

import (
	"cmp"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Mark returns the character that starts a command in a message's channel.
func Mark(message *pb.Envelope) string { return cmp.Or(message.CommandMark, "/") }
