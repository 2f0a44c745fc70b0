package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// maxRequest is Discord's limit on a request. The limit on a file is lower, unless its server is boosted.
const maxRequest = 25 << 20

// A fileRef is a download's ref, as JSON. The URL expires, and the ids then give a new one.
type fileRef struct {
	URL        string    `json:"url"`
	Channel    snowflake `json:"channel"`
	Message    snowflake `json:"message"`
	Attachment snowflake `json:"attachment"`
}

// downloadOf lists one of m's files. The holder is m, or the forward that has m as its snapshot.
func downloadOf(m, holder *message, file attachment, voice pb.VoiceKind) *pb.Download {
	ref, _ := json.Marshal(fileRef{file.URL, holder.ChannelID, holder.ID, file.ID}) // These fields cannot fail.
	download := &pb.Download{Ref: string(ref), Name: file.Name, MediaType: file.MediaType, Size: file.Size}
	if m.Flags.Has(disgo.MessageFlagIsVoiceMessage) {
		download.Voice = &pb.Voice{Kind: voice, Seconds: int32(file.Seconds)}
	}
	return download
}

// Download fetches an attachment from Discord's CDN, which does not get the token.
func (c *channel) Download(ctx context.Context, download *pb.Download, w io.Writer) error {
	ref, err := decode[fileRef]([]byte(download.Ref))
	if err != nil {
		return connector.Permanent(err)
	}
	if err := c.api.fetch(ctx, ref.URL, w); !isPermanent(err) {
		return err
	}
	holder, err := c.api.message(ctx, ref.Channel, ref.Message)
	if err != nil {
		return err
	}
	files := holder.Attachments
	for _, snapshot := range holder.Snapshots {
		files = append(files, snapshot.Message.Attachments...)
	}
	i := slices.IndexFunc(files, func(file attachment) bool { return file.ID == ref.Attachment })
	if i < 0 {
		return connector.Permanent(errors.New("the attachment has been removed from its message"))
	}
	return c.api.fetch(ctx, files[i].URL, w)
}

// fetch writes nothing to w if the CDN refuses the request.
func (a *api) fetch(ctx context.Context, url string, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("User-Agent", userAgent)
	response, err := a.http.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return refusal{status: response.StatusCode}
	}
	_, err = io.Copy(w, response.Body)
	return err
}

// An upload is a file of a reply.
type upload struct {
	name    string
	size    int64
	content connector.Content
}

// SendFile posts a file as a message of its own. If the file is too large for Discord, the user is told.
func (c *channel) SendFile(ctx context.Context, to string, file *pb.File, content connector.Content) error {
	if file.Size < maxRequest {
		_, err := c.post(ctx, to, draft{file: &upload{file.Name, file.Size, content}, attempt: attemptOf(ctx)})
		if statusOf(err) != http.StatusRequestEntityTooLarge &&
			!hasCode(err, rest.JSONErrorCodeRequestEntityTooLarge, rest.JSONErrorCodeFileUploadedExceedsMaximumSize) {
			return err
		}
	}
	notice := fmt.Sprintf("I couldn't send the file %s: at %.1f MB, it is over Discord's limit for this chat.",
		markdown.Escape(file.Name), float64(file.Size)/(1<<20))
	return c.SendText(ctx, to, render(notice)[0])
}

func (c *channel) upload(ctx context.Context, channel snowflake, body *messageBody, file *upload) (message, error) {
	if err := c.uploads.Acquire(ctx, file.size); err != nil {
		return message{}, err
	}
	defer c.uploads.Release(file.size)
	data, err := file.content()
	if err != nil {
		return message{}, err
	}
	// The library puts the name in a header as it is.
	name := strings.Map(func(r rune) rune {
		if r == '"' || r == '\\' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, file.name)
	form, err := disgo.PayloadWithFiles(body, disgo.NewFile(name, "", data))
	if err != nil {
		return message{}, err
	}
	return call[message](ctx, c.api, rest.CreateMessage.Compile(nil, channel), form)
}
