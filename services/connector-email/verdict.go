package email

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/chat/command"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/connector-email/internal/mail"
)

// closingWords are the words of common sign-offs. A sign-off with any other word is passed on to the agent.
const closingWords = "best kind warm regards wishes many thanks thank you cheers sincerely " +
	"danke viele grüße gruß merci cordialement gracias saludos"

// answerPhrases returns what a person may write in place of a button's id. "OK" is not among them, because it
// often only confirms that a mail was read.
func answerPhrases() map[pb.Decision][]string {
	return map[pb.Decision][]string{
		pb.Decision_DECISION_ALLOW_ONCE:    {"allow", "allow once", "allowed", "approve", "approved", "yes", "yes please"},
		pb.Decision_DECISION_ALLOW_SESSION: {"allow for this session"},
		pb.Decision_DECISION_DENY:          {"deny", "denied", "reject", "rejected", "no"},
	}
}

// withButtonID replaces an answer in words with the id of the request's button. The words must be the first
// line of the whole mail. The agent chooses the text of a call, so a line further down could be the agent's,
// from a quote that lost its marks.
func withButtonID(text, request string, h mail.Header) string {
	if request == "" {
		return text
	}
	firstLine, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if strings.HasPrefix(firstLine, "-") { // This is a line of a list or a separator.
		return text
	}
	nextLine, _, _ := strings.Cut(strings.TrimSpace(rest), "\n")
	if strings.HasSuffix(strings.TrimSpace(firstLine), ",") && !isSignOff(nextLine, h) { // The sentence goes on.
		return text
	}
	written := strings.Join(wordsOf(strings.Trim(firstLine, "\"“”*\r ")), " ") + " "
	// The order is fixed, because the sender's name could make two phrases match.
	phrases := answerPhrases()
	for _, decision := range slices.Sorted(maps.Keys(phrases)) {
		for _, phrase := range phrases[decision] {
			if after, ok := strings.CutPrefix(written, phrase+" "); ok && isSignOff(after, h) {
				return command.FormatVerdict(request, decision) + "\n" + rest
			}
		}
	}
	return text
}

// cutVerdict splits off the answer to an approval request, if the new text starts with one.
func cutVerdict(text string) (verdict, rest string) {
	firstLine, rest, _ := strings.Cut(text, "\n")
	if _, _, ok := command.ParseVerdict(firstLine); !ok {
		return "", text
	}
	return strings.TrimSpace(firstLine), strings.TrimSpace(rest)
}

// hasMoreThanVerdict reports whether a mail that answers an approval request also has something for the
// agent. A sign-off, a signature with its logos and the thread's history must not start a turn.
func hasMoreThanVerdict(h mail.Header, verdict string, rest mail.Words, files []mail.File) bool {
	// Outlook's copy of the request can look like a forward, because it may name no address.
	approval, _, _ := command.ParseVerdict(verdict)
	hasForward := rest.Forwarded && !strings.Contains(rest.Quoted, approval)
	return hasForward || !isSignOff(rest.New, h) ||
		slices.ContainsFunc(files, func(f mail.File) bool { return !isLogo(f) })
}

// isSignOff reports whether text has nothing but closing words and the sender's name.
func isSignOff(text string, h mail.Header) bool {
	mailbox, _, _ := strings.Cut(h.From, "@")
	known := wordsOf(closingWords + " " + h.Name + " " + mailbox)
	return !slices.ContainsFunc(wordsOf(text), func(word string) bool { return !slices.Contains(known, word) })
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(",.!-", r)
	})
}

// acceptVerdict accepts the answer to an approval request as a message of its own, ahead of the rest of
// its mail. It does nothing for an empty verdict. It copies the sender's fields from who.
func (l *listener) acceptVerdict(
	ctx context.Context, who *pb.Envelope, messageID string, to address, verdict string,
) error {
	if verdict == "" {
		return nil
	}
	envelope := proto.CloneOf(who)
	envelope.Key, envelope.Conversation = "verdict "+to.To+" "+messageID, conversationOf(to.To, to.Thread)
	envelope.Text = verdict
	return l.accept(ctx, envelope, to)
}
