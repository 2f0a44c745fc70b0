package connector

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// maxPostText is how many bytes of a job's post the next turn gets.
	maxPostText = 8 << 10
	// A report that more parts follow is only an early copy of the last one, so it must not delay them.
	earlyReportTimeout = 2 * time.Second
	lastReportTimeout  = time.Minute
)

// A PostLocator is a [DeliveryTarget] whose next turn gets a job's post as a quote. Its envelopes should
// have replies_to.
type PostLocator interface {
	// LocatePost says how the answers to a post will arrive, or returns nil if it cannot tell. It is called
	// with each id that [ButtonSender.SendButtons] returns for the post, and with "" for a part that has none.
	LocatePost(post Reply, messageID string) *pb.PostPlace
}

// A postReporter tells the bridge where the parts of a job's post have been sent.
type postReporter struct {
	message *pendingMessage
	locator PostLocator
	post    Reply
	// messageID is the id of the part that has just been sent, if it has one.
	messageID string
}

// newPostReporter returns nil unless the reply is a job's post, or a later answer in a run's session. It
// must be called before the reply is planned.
func (m *pendingMessage) newPostReporter(r *Reply) *postReporter {
	locator, locates := m.inbox.channel.(PostLocator)
	if !locates || r.PostOf == "" {
		return nil
	}
	p := &postReporter{message: m, locator: locator, post: *r}
	r.textSent = func(messageID string) { p.messageID = messageID }
	return p
}

// notePart stores that a part is finished, and where it is if it was sent. It stores the last part too, so
// that a crash during the report repeats only the report.
func (p *postReporter) notePart(index, parts int, sent bool) error {
	err := p.message.updateReceipt(func(receipt *pb.Receipt) {
		receipt.PartsSent = int32(index + 1)
		if sent {
			p.addPlace(receipt)
		}
	})
	if err != nil || index+1 == parts {
		return err
	}
	return p.report(earlyReportTimeout) // Someone may answer the text while a file is still being sent.
}

func (p *postReporter) addPlace(receipt *pb.Receipt) {
	place := p.locator.LocatePost(p.post, p.messageID)
	p.messageID = ""
	known := func(other *pb.PostPlace) bool { return proto.Equal(other, place) }
	if place != nil && !slices.ContainsFunc(receipt.PostPlaces, known) {
		receipt.PostPlaces = append(receipt.PostPlaces, place)
	}
}

// report sends the receipt's places to the bridge. It fails only if the next leader must report them instead.
func (p *postReporter) report(timeout time.Duration) error {
	in := p.message.inbox
	report := &pb.PostReport{Run: p.post.PostOf, Places: p.message.receiptCopy().PostPlaces}
	if len(report.Places) == 0 {
		return nil
	}
	if p.post.Unprompted {
		report.Text = postText(p.post)
	}
	ctx, cancel := context.WithTimeout(in.leaderCtx, timeout)
	defer cancel()
	call := id.Hash(p.post.ID, strconv.Itoa(len(report.Places)))
	_, err := rpc.Posted.CallWithRetry(ctx, in.client.env.Bus, call, report, nil)
	if err != nil && in.isLeader() {
		p.message.log.Warn("could not report a job's post, so the next turn may not get it", "error", err)
		return nil
	}
	return err
}

// postText returns the start of a post. For a post with no text, it returns the names of the files.
func postText(post Reply) string {
	text := post.Markdown()
	if strings.TrimSpace(text) == "" {
		for _, file := range post.Files {
			text += "[File: " + file.Name + "]\n"
		}
	}
	if len(text) > maxPostText {
		text = clip(text, maxPostText) + "\n[The rest of the post is left out.]"
	}
	return strings.TrimSpace(text)
}
