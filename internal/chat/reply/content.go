package reply

import pb "github.com/openstation-dev/openstation/proto/openstation/v1"

// HasContent reports whether an outcome has a text, a button or a file for a person.
func HasContent(outcome *pb.Outcome) bool {
	return len(outcome.Buttons)+len(outcome.Files) > 0 || !blank(ForPeople(outcome))
}

// ShouldSend reports whether an outcome has content, and is not that of a run which was skipped or said [NoReply].
func ShouldSend(outcome *pb.Outcome) bool {
	return outcome.Silence == pb.Silence_SILENCE_UNSPECIFIED && HasContent(outcome)
}
