package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/query"
)

// conversationsView is the data of the list of conversations.
type conversationsView struct {
	Admin, Filtered bool
	Menus           []filterMenu
	Conversations   []shownConversation
	Links           pageLinks
}

type shownConversation struct{ *query.Conversation }

// Title names who takes part in the conversation.
func (c shownConversation) Title() string {
	return escape.Line(cmp.Or(strings.Join(c.People, ", "), c.Job, "Unlisted sender"))
}

// Preview returns the start of the latest message.
func (c shownConversation) Preview() string { return previewOf(c.Latest) }

// IsGroup reports whether several people can read the conversation.
func (c shownConversation) IsGroup() bool { return !c.Direct && c.Job == "" }

func (c *console) conversationsPage(r *request) (page, error) {
	before, err := requestedCursor(r)
	if err != nil {
		return page{}, err
	}
	get := r.URL.Query().Get
	q := query.ConversationQuery{Person: get("person"), Connector: get("channel"), Before: before}
	found, err := c.recordOf(r).Conversations(r.Context(), q)
	if err != nil {
		return page{}, err
	}
	view := conversationsView{
		Admin: r.viewer.Admin, Filtered: q.Person != "" || q.Connector != "", Links: linksAround(r, found.Next),
	}
	if r.viewer.Admin {
		view.Menus = append(view.Menus, personMenu(r.manifest, q.Person))
	}
	view.Menus = append(view.Menus, channelMenu(q.Connector))
	for _, conversation := range found.Items {
		view.Conversations = append(view.Conversations, shownConversation{conversation})
	}
	return page{template: "conversations", title: "Conversations", section: "/conversations", data: view}, nil
}

// conversationView is the data of one conversation's page.
type conversationView struct {
	Ref, Title string
	// Latest is the last of the turns, which are oldest first.
	Latest shownTurn
	Turns  []shownTurn
	Links  pageLinks
	// OnlyOwn says that the page leaves out what others may have written in a group.
	OnlyOwn bool
}

func (c *console) conversationPage(r *request) (page, error) {
	before, err := requestedCursor(r)
	if err != nil {
		return page{}, err
	}
	conversation := id.Conversation(r.PathValue("id"))
	found, err := c.recordOf(r).Conversation(r.Context(), conversation, before)
	if err != nil {
		return page{}, err
	} else if len(found.Items) == 0 {
		return page{}, errNotFound()
	}
	view := conversationView{
		Ref: id.Short(conversation), Latest: shownTurn{found.Items[0]}, Turns: showTurns(found.Items),
		Links: linksAround(r, found.Next),
	}
	slices.Reverse(view.Turns)
	view.Title = view.Latest.Author()
	if !view.Latest.Message.Direct && view.Latest.Job == "" {
		view.Title, view.OnlyOwn = "Group", !r.viewer.Admin
	}
	view.Title += " on " + view.Latest.Connector
	return page{template: "conversation", title: view.Title, section: "/conversations", data: view}, nil
}
