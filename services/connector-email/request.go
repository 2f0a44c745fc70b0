package email

import (
	"context"
	"strings"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
)

const (
	noAnswerFound = "I found no answer in that mail, so the request is still open. " +
		`Reply to this mail with "allow" or "deny" alone on the first line.`
	onlyAnswerRead = "I took the first line of that mail as your answer. The rest of it did not go to the agent."
)

// A sentRequest is an approval request that was sent as a mail.
type sentRequest struct {
	ID string `json:"id"`
	// Receipt is set if the mail started a thread. That receipt is open for as long as the request is.
	Receipt id.Turn `json:"receipt,omitempty"`
}

// requestText returns the Markdown of a request's mail, which says how to answer.
func requestText(r connector.Reply) string {
	return r.Markdown() + "\n\n" + `To answer, reply to this mail with "allow" or "deny" alone on the first line. ` +
		"You can also reply with one of these ids:\n\n" + reply.FallbackMarkdown(r.Buttons)
}

// requestSubject has the request's id, so that mail clients do not show two requests as one thread.
func requestSubject(r connector.Reply) string {
	return strings.TrimSuffix(headline(r.Markdown()), ":") + " (" + r.Approval + ")"
}

// rememberRequest stores which request a reply to a mail answers.
func (c *channel) rememberRequest(ctx context.Context, r connector.Reply, messageID string) error {
	if r.Unprompted {
		return c.storedRequest(id.Hash(r.ID)).set(ctx, sentRequest{ID: r.Approval, Receipt: id.Turn(r.ID)})
	}
	return c.storedRequest(messageID).set(ctx, sentRequest{ID: r.Approval})
}

// repliedRequest returns the request that a mail replies to, or the zero value. In a conversation with the
// agent, only a direct reply to the request's mail counts, because a "yes" may answer any other question.
// A thread that a request started belongs to that request for as long as it is open. But a reply to
// a colleague's mail there gets no ID, because its "yes" answers the colleague.
func (c *channel) repliedRequest(ctx context.Context, thread string, ancestors []string) (sentRequest, error) {
	if len(ancestors) == 0 {
		return sentRequest{}, nil
	}
	parent := ancestors[len(ancestors)-1]
	if request, found, err := c.storedRequest(parent).get(ctx); found || err != nil {
		return request, err
	}
	request, found, err := c.storedRequest(thread).get(ctx)
	if !found {
		return sentRequest{}, err
	}
	entry, err := c.client.Receipts.Get(ctx, request.Receipt)
	switch {
	case entry.Record != nil && !entry.Record.Closed:
		if !ownID.MatchString(parent) {
			request.ID = ""
		}
		return request, nil
	case parent == c.messageID(string(request.Receipt), thread):
		return sentRequest{ID: request.ID}, err // The sender is told that the request is no longer open.
	}
	return sentRequest{}, err
}

// withheldBecause returns what to tell the sender of a mail that the agent must not get, and otherwise "". In
// the thread of an open request, that is anything but an answer or a command. The agent could take the quoted
// call for an instruction, and its reply could read as if the call had been approved.
func withheldBecause(request sentRequest, c content, commands command.Set) string {
	switch {
	case request.Receipt == "" || commands.IsNeverForAgent(c.text, ""):
		return ""
	case c.verdict != "":
		return onlyAnswerRead
	default:
		return noAnswerFound
	}
}
