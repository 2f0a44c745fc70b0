package email

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// The refusals that are particular to mail.
const (
	mailTooLarge   = "That mail is over the limit of 75 MB."
	mailUnreadable = "I could not read that mail, so please send it again."
	mailEncrypted  = "I cannot read encrypted mail, so please send it again without encryption."
	mailEmpty      = "I found no new text in that mail, so please write above the quoted part."
	threadFull     = "This thread is over the limit of 50 mails a day, so please start a new one."
	senderFull     = "You are over the limit of 500 mails a day, so please write again tomorrow."
	notAddressed   = "I did not act on that mail, since it was written to someone else. " +
		"If it was meant for me, please put me in To or Cc."
)

const noRoute = "no route admits its sender"

// acceptMail accepts a mail, or logs why it gets no answer. It fetches the body only
// for an admitted sender, an approver, or an admin who can sign in.
// After an error it may be called again.
func (l *listener) acceptMail(ctx context.Context, a incomingMail) error {
	m := &candidate{incomingMail: a}
	for _, step := range []func(context.Context, *candidate) (dropReason string, _ error){
		l.checkSender, l.fetchIfNew, l.readInThread, l.handOver,
	} {
		if reason, err := step(ctx, m); err != nil {
			return err
		} else if reason != "" {
			l.env.Log.Info("dropped a mail", "uid", a.uid, "from", a.From, "reason", reason)
			break
		}
	}
	return nil
}

// A candidate is a mail that is being accepted. Each step of acceptMail fills in one group of fields.
type candidate struct {
	incomingMail

	envelope *pb.Envelope
	// admitted says that a route admits the sender.
	admitted bool

	body mailBody
	// messageID is the Message-ID, or a hash of the mail if it has none.
	messageID string
	// content has only a problem, if any, until readInThread has run.
	content content

	thread      string
	state       threadState
	senderCount dailyCount
	request     sentRequest
}

// checkSender returns why a mail must be dropped because of who sent it, or "".
func (l *listener) checkSender(ctx context.Context, m *candidate) (dropReason string, err error) {
	if m.unreadable != nil {
		return m.unreadable.Error(), nil
	}
	if reason := l.distrust(m.Header); reason != "" {
		return reason, nil
	}
	m.envelope = &pb.Envelope{
		Key: id.Random(), Conversation: m.From, // The real values are set after the mail is read.
		Sender: &pb.Sender{Id: m.From, Name: m.Name}, Chats: []string{m.From},
		Direct: true, Attended: true, Discreet: true,
	}
	if m.admitted, err = l.client.Admitted(ctx, m.envelope); err != nil {
		return "", err
	}
	current := l.env.Manifest.Current()
	person, _ := current.Identify(l.env.Name, m.From)
	if !m.admitted && !current.IsApprover(person) && !current.SignsInWithoutRoute(person) {
		l.inbox.ReportStranger(m.envelope)
		return noRoute, nil
	}
	return l.checkSignature(ctx, l.box, m.incomingMail)
}

// fetchIfNew downloads a mail, and drops it if it was accepted before.
func (l *listener) fetchIfNew(ctx context.Context, m *candidate) (dropReason string, err error) {
	if m.body, m.content.problem, err = l.download(ctx, m.incomingMail); err != nil {
		return "", err
	}
	if m.messageID = m.ID; m.messageID == "" {
		m.messageID = id.Hash(m.identity().Fingerprint, m.at.UTC().String(), string(m.body.raw))
	}
	// Receipts expire, and a mail can be moved back into the inbox at any time.
	if _, again, err := l.storedMailThread(m.From, m.messageID).get(ctx); err != nil || !again {
		return "", err
	}
	return "it was taken before", nil
}

// readInThread finds a mail's thread, and interprets the mail with what is stored about that thread.
// It drops no mail.
func (l *listener) readInThread(ctx context.Context, m *candidate) (_ string, err error) {
	if m.thread, err = l.threadOf(ctx, m.From, m.messageID, m.Ancestors); err != nil {
		return "", err
	}
	if m.state, _, err = l.storedThread(m.From, m.thread).get(ctx); err != nil {
		return "", err
	}
	if m.senderCount, _, err = l.storedSenderCount(m.From).get(ctx); err != nil {
		return "", err
	}
	sent, err := l.sentDigests(ctx, m.Ancestors)
	if err != nil {
		return "", err
	}
	if m.request, err = l.repliedRequest(ctx, m.thread, m.Ancestors); err != nil || m.content.problem != "" {
		return "", err
	}
	interpreter := l.interpreter
	interpreter.request = m.request.ID
	return "", m.body.read(ctx, func(raw io.Reader) error {
		m.content = interpreter.interpret(m.Header, raw, m.state, sent)
		return nil
	})
}

// handOver applies the limits that depend on a mail's content, gives the mail to the inbox, and then
// records it in its thread.
func (l *listener) handOver(ctx context.Context, m *candidate) (dropReason string, _ error) {
	c := &m.content
	// A full thread can still stop its turn and answer its approvals.
	counted, now := !command.Urgent(c.text, ""), time.Now()
	if err := l.acceptVerdict(ctx, m.envelope, m.messageID, replyAddress(m.Header, m.thread), c.verdict); err != nil {
		return "", err
	}
	_, _, onlyVerdict := command.ParseVerdict(c.text)
	withheld := withheldBecause(m.request, *c, l.commands)
	chatCommand, _, _ := l.commands.Parse(c.text, "")
	if !m.admitted && !onlyVerdict && withheld == "" && chatCommand.Name != command.Login {
		return noRoute, nil
	}
	if counted {
		switch notice, silent := applyDailyLimits(&m.state.dailyCount, &m.senderCount, now); {
		case silent:
			return "its thread or its sender is over the daily limit", nil
		case notice != "":
			*c = content{problem: notice}
		}
	}
	if withheld != "" {
		*c = content{problem: cmp.Or(c.problem, withheld)}
	}
	_, handled := l.env.Manifest.Current().InboundHandler(c.text)
	if err := l.storeInInbox(ctx, m, withheld != ""); err != nil {
		return "", err
	}
	err := l.updateThread(ctx, m.From, m.thread, func(state *threadState, total *dailyCount) {
		state.record(m.Header, *c, l.commands, handled)
		if counted {
			state.add(now)
			total.add(now)
		}
	})
	if err != nil {
		return "", err
	}
	return "", l.storedMailThread(m.From, m.messageID).set(ctx, m.thread)
}

// storeInInbox stores a mail's files and its envelope. If the files do not fit, the mail's content
// becomes that problem. A mail that is withheld from the agent is answered with its problem.
func (l *listener) storeInInbox(ctx context.Context, m *candidate, withheld bool) (err error) {
	envelope, c := m.envelope, &m.content
	envelope.Key, envelope.Conversation = m.From+" "+m.messageID, conversationOf(m.From, m.thread)
	if len(m.Ancestors) > 0 {
		envelope.RepliesTo = &pb.ReplyTarget{Message: m.thread, Thread: true}
	}
	envelope.Attachments, err = l.storeFiles(ctx, envelope.Key, m.body, *c)
	if errors.Is(err, store.ErrNoRoom) {
		l.env.Log.Warn("refused an attachment", "error", err)
		*c = content{problem: notice.NoRoom}
	} else if err != nil {
		return err
	}
	envelope.Text, envelope.Quote, envelope.Problem = c.text, c.quote, c.problem
	if err := l.addOmission(ctx, m.From, m.thread, omission{Mail: id.Hash(m.messageID), Notes: c.notes}); err != nil {
		l.client.Files.Delete(ctx, envelope.Attachments...)
		return err
	}
	replyTo := replyAddress(m.Header, m.thread)
	if withheld { // The bridge would not pass the problem on to an approver whom no route admits.
		return l.inbox.Tell(ctx, connector.Message{Envelope: envelope, Address: replyTo.String()}, c.problem)
	}
	return l.accept(ctx, envelope, replyTo)
}

// accept hands a message to the inbox. It first notes an answer to an approval request, for [channel.FollowUp].
func (l *listener) accept(ctx context.Context, envelope *pb.Envelope, replyTo address) error {
	if request, _, ok := command.ParseVerdict(envelope.Text); ok {
		replyTo.Answers = request
		if err := l.storedAnswer(replyTo.To, request).set(ctx, l.client.TurnID(envelope.Key)); err != nil {
			return err
		}
	}
	return l.inbox.Accept(ctx, connector.Message{Envelope: envelope, Address: replyTo.String()})
}
