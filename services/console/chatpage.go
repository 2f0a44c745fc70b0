package console

import (
	"cmp"
	"html/template"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/console/internal/chat"
)

// A page shows only the latest entries and chats, unless its URL asks for all.
const (
	shownChatEntries = 100
	shownChats       = 50
)

// chatView is the data of the page for one chat, or for a new one.
type chatView struct {
	// ID is empty for a new chat.
	ID           id.Conversation
	Title, Agent string
	// Agents are those that a new chat can have.
	Agents []string
	// ReadOnly says why the viewer cannot write here, or is empty.
	ReadOnly string
	// Key is the nonce of the next message.
	Key string
	// DraftOwner keeps unsent text apart from that of anyone who signs in later in the same tab.
	DraftOwner string

	Entries []chatEntryView
	// Working has the turns that run or wait. A queued message is not among them.
	Working []chatTurnView
	// Chats are the viewer's chats, the latest first.
	Chats                  []chatLink
	MoreEntries, MoreChats bool
}

type chatLink struct {
	ID           id.Conversation
	Title, Agent string
	Updated      time.Time
	Current      bool
}

// chatTurnView is a turn that has not ended.
type chatTurnView struct {
	Turn, Status string
	Text         template.HTML
	Tool         string
	MayStop      bool
}

func (c *console) newChatPage(r *request) (page, error) {
	view := chatView{Title: "New conversation", Agents: r.viewer.sender().Agents(r.manifest)}
	if len(view.Agents) == 0 {
		view.ReadOnly = noAgentHere
	} else {
		view.Agent = view.Agents[0]
	}
	return c.chatPageOf(r, view)
}

const noAgentHere = "No route takes you to an agent in the console. Ask the operator for one."

func (c *console) chatPage(r *request) (page, error) {
	found, err := c.findChat(r, r.viewer.readsChat)
	if err != nil {
		return page{}, err
	}
	entries, err := c.chat.Entries(r.Context(), chat.ID(found))
	if err != nil {
		return page{}, err
	}
	view := chatView{ID: chat.ID(found), Title: chatTitle(found), Agent: found.Agent, ReadOnly: whyReadOnly(r, found)}
	if !r.URL.Query().Has("all") && len(entries) > shownChatEntries {
		entries, view.MoreEntries = entries[len(entries)-shownChatEntries:], true
	}
	view.addEntries(r.viewer, found, entries, c.chat.Progress)
	p, err := c.chatPageOf(r, view)
	p.regions = []string{"chat-entries", "chat-working"}
	return p, err
}

// chatPageOf adds what the pages of a new and of an existing chat share.
func (c *console) chatPageOf(r *request, view chatView) (_ page, err error) {
	sender := r.viewer.sender()
	view.Key, view.DraftOwner = id.Random(), id.Hash(sender.Person, sender.ViewingAs)
	if r.Header.Get("Accept") != eventStream { // The list is in no live region.
		err = c.listChats(r, &view)
	}
	// The title leaves out the person's words, which a browser would keep in its history.
	return page{template: "chat", title: "Chat", section: "/chat", script: "chat.js", data: view}, err
}

func (c *console) listChats(r *request, view *chatView) error {
	chats, err := c.chat.Of(r.Context(), r.viewer.Person, "")
	if err != nil {
		return err
	}
	if sender := r.viewer.sender(); sender.ViewingAs != "" {
		own, err := c.chat.Of(r.Context(), sender.Person, sender.ViewingAs)
		if err != nil {
			return err
		}
		chats = append(chats, own...)
	}
	slices.SortFunc(chats, func(a, b *pb.Chat) int { return b.Updated.AsTime().Compare(a.Updated.AsTime()) })
	if !r.URL.Query().Has("all") && len(chats) > shownChats {
		chats, view.MoreChats = chats[:shownChats], true
	}
	for _, found := range chats {
		view.Chats = append(view.Chats, chatLink{
			ID: chat.ID(found), Title: chatTitle(found), Agent: found.Agent, Updated: found.Updated.AsTime(),
			Current: chat.ID(found) == view.ID,
		})
	}
	return nil
}

// chatTitle names a chat. One without a title has had only deliveries, such as reminders.
func chatTitle(found *pb.Chat) string { return cmp.Or(found.Title, "Messages for you") }

func (c *console) watchChat(r *request) (<-chan struct{}, func(), error) {
	changed, stop := c.chat.Watch(id.Conversation(r.PathValue("id")))
	return changed, stop, nil
}

// findChat returns the chat in the request's path, if allows accepts it.
func (c *console) findChat(r *request, allows func(*pb.Chat) bool) (*pb.Chat, error) {
	if !isFullID(r.PathValue("id")) {
		return nil, errNotFound()
	}
	found, err := c.chat.Find(r.Context(), id.Conversation(r.PathValue("id")))
	if err == nil && (found == nil || !allows(found)) {
		return nil, errNotFound()
	}
	return found, err
}

// readsChat reports whether the viewer may open a chat. Admins read other people's in the record, which
// masks secrets and obeys `record.text`.
func (v viewer) readsChat(found *pb.Chat) bool {
	return v.ownsChat(found) || chat.OwnerOf(found) == chat.Sender{Person: v.Person}
}

func (v viewer) ownsChat(found *pb.Chat) bool { return chat.OwnerOf(found) == v.sender() }

// whyReadOnly returns the reason why the viewer cannot send the agent a message in a chat, or "".
func whyReadOnly(r *request, found *pb.Chat) string {
	agents := r.viewer.sender().Agents(r.manifest)
	switch {
	case !r.viewer.ownsChat(found):
		return "This conversation is " + found.Person + "'s own, so you can only read it. Start a new one to write."
	case len(agents) == 0:
		return noAgentHere
	case found.Agent != "" && !slices.Contains(agents, found.Agent):
		return "You have no access to an agent named " + found.Agent + ". Start a new conversation with another."
	}
	return ""
}
