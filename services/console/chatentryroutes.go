package console

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/console/internal/chat"
)

// findChatEntry returns the chat and the entry in the request's path, if allows accepts the chat.
func (c *console) findChatEntry(r *request, allows func(*pb.Chat) bool) (*pb.Chat, *pb.ChatEntry, error) {
	found, err := c.findChat(r, allows)
	if err != nil {
		return nil, nil, err
	}
	if !isFullID(strings.TrimPrefix(r.PathValue("entry"), chat.ReplyPrefix)) {
		return nil, nil, errNotFound()
	}
	entry, err := c.chat.Entry(r.Context(), chat.ID(found), r.PathValue("entry"))
	if err == nil && entry == nil {
		err = errNotFound()
	}
	return found, entry, err
}

// pressChatButton sends a button's id as a message.
func (c *console) pressChatButton(w http.ResponseWriter, r *request) error {
	found, entry, err := c.findChatEntry(r, r.viewer.ownsChat)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(entry.Buttons, func(b *pb.Button) bool { return b.Id == r.PostFormValue("button") })
	if i < 0 {
		return fail(http.StatusConflict, "That button is no longer offered.")
	}
	button := entry.Buttons[i]
	m := &pb.ChatMessage{Chat: found, Text: button.Id, Press: &pb.ChatPress{Entry: entry.Id, Button: button}}
	m.Key = chat.KeyOf(m, r.PostFormValue("key"))
	if err := c.checkChatMessage(r, m); err != nil {
		return err
	}
	if err := c.sendToLeader(r.Context(), m); err != nil {
		return err
	}
	return finishPost(w, r, "/chat/"+string(chat.ID(found)))
}

// downloadChatFile sends a file only as an attachment of no particular type, so that no browser runs it.
func (c *console) downloadChatFile(w http.ResponseWriter, r *request) error {
	_, entry, err := c.findChatEntry(r, func(found *pb.Chat) bool { return r.viewer.Admin || r.viewer.readsChat(found) })
	if err != nil {
		return err
	}
	number, err := strconv.Atoi(r.PathValue("number"))
	if err != nil || number < 0 || number >= len(entry.Files) {
		return errNotFound()
	}
	file := entry.Files[number]
	content, err := c.chat.Files.Open(r.Context(), file)
	if errors.Is(err, store.ErrNoFile) {
		return fail(http.StatusGone, "That file is no longer stored. Files are kept for 7 days at most.")
	} else if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	w.Header().Set("Content-Length", strconv.FormatInt(file.Size, 10))
	_, err = io.Copy(c.newDownload(w, r), content)
	return err
}
