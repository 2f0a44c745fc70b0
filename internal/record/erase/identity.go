package erase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An address is a channel's id for a sender or for a chat.
type address struct{ connector, id string }

// A writer is a sender in one chat. A stranger's chat is not recorded, and is empty.
type writer struct{ sender, chat string }

// An identity says which senders and chats are the person's. It grows as stored data is read.
type identity struct {
	manifest *manifest.Manifest
	// name is empty if the person was given as a sender's id.
	name    string
	senders set[address]
	// writers holds, by connector and display name, who has written under that name. It covers everybody.
	writers map[address]set[writer]
	// formerName is a name under which a sender wrote, and which the manifest no longer has.
	formerName string
	// otherNames are the names, apart from name, under which one of the person's ids has written. Either the
	// person was renamed, or the id has passed to someone else. Only the operator can know which.
	otherNames set[string]

	directConversations map[id.Conversation]string // with each one's connector
	// The person has written in these chats.
	directChats, groupChats set[address]
}

func newIdentity(m *manifest.Manifest, person string) (*identity, error) {
	who := &identity{
		manifest: m, directConversations: map[id.Conversation]string{}, writers: map[address]set[writer]{},
	}
	connector, sender, _ := strings.Cut(person, ":")
	if _, listed := m.People[person]; !listed && sender != "" && manifest.SpecOf(connector).HasIDs() {
		if connector == manifest.ConnectorEmail {
			sender = strings.ToLower(sender)
		}
		if name, listed := m.Identify(connector, sender); listed {
			return nil, fmt.Errorf("the manifest lists %s as %q: give that name instead", person, name)
		}
		who.senders.add(address{connector, sender})
		return who, nil
	}
	if _, isGroup := m.Groups[person]; isGroup {
		return nil, fmt.Errorf("%q is a group: forget its members one at a time", person)
	}
	who.name = person
	for _, connector := range manifest.RoutedNames() {
		for _, sender := range m.SenderIDs(connector, person) {
			who.senders.add(address{connector, sender})
		}
	}
	return who, nil
}

// checkSender refuses the id of a sender who once had a name. Their costs and approvals are stored under
// that name, and would stay.
func (who *identity) checkSender() error {
	if who.formerName != "" {
		return fmt.Errorf("that sender's messages are stored under the name %q: give that name instead", who.formerName)
	}
	return nil
}

func (who *identity) noteName(person string) {
	if _, listed := who.manifest.People[person]; who.name == "" && person != "" && !listed {
		who.formerName = person
	}
}

// noteOtherName must be called after the person's ids have been learnt.
func (who *identity) noteOtherName(person, connector, sender string) {
	if who.name != "" && person != "" && person != who.name && who.senders[address{connector, sender}] {
		who.otherNames.add(person)
	}
}

func (who *identity) isListed() bool {
	_, listed := who.manifest.People[who.name]
	return listed || who.name == manifest.Operator
}

// wrote reports whether a message is the person's. The name decides if there is one, because an id can
// pass to someone else.
func (who *identity) wrote(person, connector, sender string) bool {
	if person != "" && who.name != "" {
		return person == who.name
	}
	return who.senders[address{connector, sender}]
}

// ownSenders returns the person's ids on a connector, without those that now belong to someone else.
func (who *identity) ownSenders(connector string) (senders []string) {
	for sender := range who.senders {
		if owner, listed := who.manifest.Identify(connector, sender.id); sender.connector == connector &&
			(!listed || owner == who.name) {
			senders = append(senders, sender.id)
		}
	}
	return senders
}

// isOwnChat reports whether a chat, as the manifest names it, is the person's DM or mailbox.
func (who *identity) isOwnChat(chat address) bool {
	return who.directChats[chat] || slices.Contains(who.ownSenders(chat.connector), chat.id)
}

// speaker returns an entry for a pb.SessionInfo by which a later run finds the session.
func (who *identity) speaker() *pb.Speaker {
	speaker := &pb.Speaker{Person: who.name}
	if who.name == "" {
		for sender := range who.senders { // There is only one.
			speaker.Sender = sender.id
		}
	}
	return speaker
}

func (who *identity) spokeIn(info *pb.SessionInfo) (spoke bool) {
	for _, speaker := range info.GetSpeakers() {
		spoke = spoke || who.wrote(speaker.Person, info.Connector, speaker.Sender)
	}
	return spoke
}

func (who *identity) learnFromSessions(sessions []store.StoredSession) {
	for _, session := range sessions {
		for _, speaker := range session.Info.GetSpeakers() {
			if info := session.Info; who.wrote(speaker.Person, info.Connector, speaker.Sender) {
				who.noteName(speaker.Person)
				who.learn(speaker.Sender, address{info.Connector, info.Chat}, info.Conversation, info.Direct)
			}
		}
	}
}

func (who *identity) learnFromEvent(event *pb.Event) {
	received := event.GetReceived()
	// A direct message on Slack has its sender's display name only while they are a stranger.
	displayName := address{event.Connector, cmp.Or(received.GetSenderName(), event.GetStranger().GetName())}
	if displayName.id != "" {
		writers := who.writers[displayName]
		writers.add(writer{event.Sender, event.Chat})
		who.writers[displayName] = writers
	}
	if received == nil || !who.wrote(event.Person, event.Connector, event.Sender) {
		return
	}
	who.noteName(event.Person)
	who.learn(event.Sender, address{event.Connector, event.Chat}, event.Conversation, received.Direct)
}

// isShownAs reports whether a display name in a group stands for the person. It does not if another sender
// with that name has written in the group. In a group where the person has never written to an agent, the
// name must be theirs alone on the whole connector.
func (who *identity) isShownAs(chat address, name string) (theirs bool) {
	for w := range who.writers[address{chat.connector, name}] {
		if who.senders[address{chat.connector, w.sender}] {
			theirs = true
		} else if w.chat == chat.id || !who.groupChats[chat] {
			return false
		}
	}
	return theirs
}

func (who *identity) learn(sender string, chat address, conversation string, direct bool) {
	if sender != "" {
		who.senders.add(address{chat.connector, sender})
	}
	if direct {
		who.directChats.add(chat)
		who.directConversations[id.Conversation(conversation)] = chat.connector
	} else {
		who.groupChats.add(chat)
	}
}
