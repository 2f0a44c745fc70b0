package connector

import pb "github.com/openstation-dev/openstation/proto/openstation/v1"

// SaveSendNote stores a short text with the reply's receipt, in place of the reply's previous one. A channel
// that can look up what it has sent calls it before each send. After a crash, the note then tells the next
// leader which part may already be out. The part must not be sent if SaveSendNote fails.
func (r Reply) SaveSendNote(note string) error {
	if r.message == nil {
		return nil
	}
	return r.message.updateReceipt(func(receipt *pb.Receipt) {
		if receipt.SendNotes == nil {
			receipt.SendNotes = map[string]string{}
		}
		receipt.SendNotes[r.ID] = note
	})
}

// SendNote returns the text that any process last gave to SaveSendNote for this reply, or "".
func (r Reply) SendNote() string {
	if r.message == nil {
		return ""
	}
	return r.message.receiptCopy().SendNotes[r.ID]
}
