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
	drop := func(reason string) error {
		l.env.Log.Info("dropped a mail", "uid", a.uid, "from", a.From, "reason", reason)
		return nil
	}
	if a.unreadable != nil {
		return drop(a.unreadable.Error())
	}
	if reason := l.distrust(a.Header); reason != "" {
		return drop(reason)
	}
	envelope := &pb.Envelope{
		Key: id.Random(), Conversation: a.From, // The real values are set after the mail is read.
		Sender: &pb.Sender{Id: a.From, Name: a.Name}, Chats: []string{a.From},
		Direct: true, Attended: true, Discreet: true,
	}
	admitted, err := l.client.Admitted(ctx, envelope)
	if err != nil {
		return err
	}
	m := l.env.Manifest.Current()
	person, _ := m.Identify(l.env.Name, a.From)
	if !admitted && !m.IsApprover(person) && !m.SignsInWithoutRoute(person) {
		l.inbox.ReportStranger(envelope)
		return drop(noRoute)
	}

	if reason, err := l.checkSignature(ctx, l.box, a); err != nil {
		return err
	} else if reason != "" {
		return drop(reason)
	}

	body, problem, err := l.download(ctx, a)
	if err != nil {
		return err
	}
	messageID := a.ID
	if messageID == "" {
		messageID = id.Hash(a.identity().Fingerprint, a.at.UTC().String(), string(body.raw))
	}
	// Receipts expire, and a mail can be moved back into the inbox at any time.
	accepted := l.storedMailThread(a.From, messageID)
	if _, again, err := accepted.get(ctx); err != nil {
		return err
	} else if again {
		return drop("it was taken before")
	}
	thread, err := l.threadOf(ctx, a.From, messageID, a.Ancestors)
	if err != nil {
		return err
	}
	state, _, err := l.storedThread(a.From, thread).get(ctx)
	if err != nil {
		return err
	}
	total, _, err := l.storedSenderCount(a.From).get(ctx)
	if err != nil {
		return err
	}
	sent, err := l.sentDigests(ctx, a.Ancestors)
	if err != nil {
		return err
	}
	request, err := l.repliedRequest(ctx, thread, a.Ancestors)
	if err != nil {
		return err
	}

	c, interpreter := content{problem: problem}, l.interpreter
	interpreter.request = request.ID
	if problem == "" {
		err = body.read(ctx, func(raw io.Reader) error {
			c = interpreter.interpret(a.Header, raw, state, sent)
			return nil
		})
	}
	if err != nil {
		return err
	}
	// A full thread can still stop its turn and answer its approvals.
	counted, now := !command.Urgent(c.text, ""), time.Now()
	if err := l.acceptVerdict(ctx, envelope, messageID, replyAddress(a.Header, thread), c.verdict); err != nil {
		return err
	}
	_, _, onlyVerdict := command.ParseVerdict(c.text)
	withheld := withheldBecause(request, c, l.commands)
	chatCommand, _, _ := l.commands.Parse(c.text, "")
	if !admitted && !onlyVerdict && withheld == "" && chatCommand.Name != command.Login {
		return drop(noRoute)
	}
	if counted {
		switch notice, silent := applyDailyLimits(&state.dailyCount, &total, now); {
		case silent:
			return drop("its thread or its sender is over the daily limit")
		case notice != "":
			c = content{problem: notice}
		}
	}
	if withheld != "" {
		c = content{problem: cmp.Or(c.problem, withheld)}
	}
	_, handled := l.env.Manifest.Current().InboundHandler(c.text)

	envelope.Key, envelope.Conversation = a.From+" "+messageID, conversationOf(a.From, thread)
	if len(a.Ancestors) > 0 {
		envelope.RepliesTo = &pb.ReplyTarget{Message: thread, Thread: true}
	}
	envelope.Attachments, err = l.storeFiles(ctx, envelope.Key, body, c)
	if errors.Is(err, store.ErrNoRoom) {
		l.env.Log.Warn("refused an attachment", "error", err)
		c = content{problem: notice.NoRoom}
	} else if err != nil {
		return err
	}
	envelope.Text, envelope.Quote, envelope.Problem = c.text, c.quote, c.problem
	if err := l.addOmission(ctx, a.From, thread, omission{Mail: id.Hash(messageID), Notes: c.notes}); err != nil {
		l.client.Files.Delete(ctx, envelope.Attachments...)
		return err
	}
	replyTo := replyAddress(a.Header, thread)
	if withheld != "" { // The bridge would not pass the problem on to an approver whom no route admits.
		err = l.inbox.Tell(ctx, connector.Message{Envelope: envelope, Address: replyTo.String()}, c.problem)
	} else {
		err = l.accept(ctx, envelope, replyTo)
	}
	if err != nil {
		return err
	}
	err = l.updateThread(ctx, a.From, thread, func(state *threadState, total *dailyCount) {
		state.record(a.Header, c, l.commands, handled)
		if counted {
			state.add(now)
			total.add(now)
		}
	})
	if err != nil {
		return err
	}
	return accepted.set(ctx, thread)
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
