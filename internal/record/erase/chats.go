package erase

import (
	"context"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A chatSearch is what has been found in the console's chats.
type chatSearch struct {
	// own are the person's chats, and those that the operator had while viewing the console as them.
	own []id.Conversation
	// naming are the entries of other people's chats that name the person as an approver.
	naming []chatEntryRef
}

type chatEntryRef struct {
	conversation id.Conversation
	entry        string
}

func (p *Plan) searchChats(ctx context.Context) error {
	p.chats = chatSearch{}
	stores := p.connectors[manifest.ConnectorConsole]
	if stores == nil || p.who.name == "" {
		return nil
	}
	chats, err := stores.Chats().All(ctx)
	if err != nil {
		return err
	}
	for _, chat := range chats {
		conversation := id.ForConversation(manifest.ConnectorConsole, chat.Name)
		own := chat.Person == p.who.name || chat.ViewingAs == p.who.name
		if own {
			p.chats.own = append(p.chats.own, conversation)
		}
		_, err := stores.Chats().ReadEntries(ctx, conversation, 0, func(entry *pb.ChatEntry) {
			if own {
				p.addFiles(entry.Files)
			} else if !entry.FromPerson && (p.namesApprover(entry.Text) || p.namesApprover(entry.Decision)) {
				p.chats.naming = append(p.chats.naming, chatEntryRef{conversation, entry.Id})
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) eraseChats(ctx context.Context) error {
	stores := p.connectors[manifest.ConnectorConsole]
	for _, conversation := range p.chats.own {
		if err := stores.Chats().Erase(ctx, conversation); err != nil {
			return err
		}
	}
	for _, ref := range p.chats.naming {
		err := stores.Chats().Edit(ctx, ref.conversation, ref.entry, func(entry *pb.ChatEntry) {
			entry.Text, entry.Decision = p.renameApprover(entry.Text), p.renameApprover(entry.Decision)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
