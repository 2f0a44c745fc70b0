package telegram

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-telegram/bot/models"

	"github.com/openstation-dev/openstation/internal/markdown"
)

// unknownRichPart names a block or a text of a type that the library does not decode.
const unknownRichPart = "a part of the formatted text"

// A richReader writes a rich message as Markdown, and collects what is not text.
type richReader struct {
	level formatting
	extras
	mentions []richMention
}

// A richMention is a mention whose place in the Markdown is not known yet.
type richMention struct {
	label  string
	entity models.MessageEntity
}

// mentionsIn returns an entity for each mention in the Markdown that the reader wrote.
func (r *richReader) mentionsIn(text string) (entities []models.MessageEntity) {
	offset := 0
	for _, mention := range r.mentions {
		before, after, found := strings.Cut(text, mention.label)
		if !found {
			continue
		}
		e := mention.entity
		e.Offset, e.Length = offset+markdown.Units(before), markdown.Units(mention.label)
		entities = append(entities, e)
		text, offset = after, e.Offset+e.Length
	}
	return entities
}

func (r *richReader) blocks(blocks []models.RichBlock) string {
	texts := make([]string, len(blocks))
	for i := range blocks {
		texts[i] = r.block(&blocks[i])
	}
	return join("\n\n", texts...)
}

func (r *richReader) block(b *models.RichBlock) string {
	switch b.Type {
	case models.RichBlockTypeParagraph:
		return r.text(&b.RichBlockParagraph.Text)
	case models.RichBlockTypeSectionHeading:
		heading := b.RichBlockSectionHeading
		return strings.Repeat("#", min(max(heading.Size, 1), 6)) + " " + r.text(&heading.Text)
	case models.RichBlockTypePreformatted:
		pre := b.RichBlockPreformatted
		return r.marked(models.MessageEntity{Type: models.MessageEntityTypePre, Language: pre.Language}, &pre.Text)
	case models.RichBlockTypeFooter:
		return r.text(&b.RichBlockFooter.Text)
	case models.RichBlockTypeThinking:
		return r.text(&b.RichBlockThinking.Text)
	case models.RichBlockTypeDivider:
		return "---"
	case models.RichBlockTypeAnchor:
		return ""
	case models.RichBlockTypeMathematicalExpression:
		return "$$" + b.RichBlockMathematicalExpression.Expression + "$$"
	case models.RichBlockTypeList:
		return r.list(b.RichBlockList.Items)
	case models.RichBlockTypeTable:
		return join("\n\n", r.text(b.RichBlockTable.Caption), r.table(b.RichBlockTable.Cells))
	case models.RichBlockTypeDetails:
		return join("\n\n", r.text(&b.RichBlockDetails.Summary), r.blocks(b.RichBlockDetails.Blocks))
	case models.RichBlockTypeBlockQuotation:
		return r.quotation(r.blocks(b.RichBlockBlockQuotation.Blocks), b.RichBlockBlockQuotation.Credit)
	case models.RichBlockTypeExpandableBlockQuotation:
		quotation := b.RichBlockExpandableBlockQuotation
		return r.quotation(r.text(&quotation.Text), quotation.Credit)
	case models.RichBlockTypePullQuotation:
		return r.quotation(r.text(&b.RichBlockPullQuotation.Text), b.RichBlockPullQuotation.Credit)
	case models.RichBlockTypeButtons:
		var labels []string
		for _, button := range b.RichBlockButtons.Buttons {
			labels = append(labels, withDetail(r.text(&button.Text), button.URL))
		}
		return describeButtons(labels)
	}
	return r.mediaBlock(b)
}

func (r *richReader) mediaBlock(b *models.RichBlock) string {
	var text string
	var caption *models.RichBlockCaption
	switch b.Type {
	case models.RichBlockTypeCollage:
		text, caption = r.blocks(b.RichBlockCollage.Blocks), b.RichBlockCollage.Caption
	case models.RichBlockTypeSlideshow:
		text, caption = r.blocks(b.RichBlockSlideshow.Blocks), b.RichBlockSlideshow.Caption
	case models.RichBlockTypeMap:
		text, caption = describeLocation(&b.RichBlockMap.Location), b.RichBlockMap.Caption
	case models.RichBlockTypeAnimation:
		text = r.embed(&models.Message{Animation: &b.RichBlockAnimation.Animation})
		caption = b.RichBlockAnimation.Caption
	case models.RichBlockTypeAudio:
		text, caption = r.embed(&models.Message{Audio: &b.RichBlockAudio.Audio}), b.RichBlockAudio.Caption
	case models.RichBlockTypeDocument:
		text = r.embed(&models.Message{Document: &b.RichBlockDocument.Document})
		caption = b.RichBlockDocument.Caption
	case models.RichBlockTypePhoto:
		text, caption = r.embed(&models.Message{Photo: b.RichBlockPhoto.Photo}), b.RichBlockPhoto.Caption
	case models.RichBlockTypeVideo:
		text, caption = r.embed(&models.Message{Video: &b.RichBlockVideo.Video}), b.RichBlockVideo.Caption
	case models.RichBlockTypeVoiceNote:
		text = r.embed(&models.Message{Voice: &b.RichBlockVoiceNote.VoiceNote})
		caption = b.RichBlockVoiceNote.Caption
	default:
		return r.leaveOut(unknownRichPart)
	}
	if caption == nil {
		return text
	}
	return join("\n", text, r.text(&caption.Text), r.text(caption.Credit))
}

func (r *richReader) quotation(text string, credit *models.RichText) string {
	return blockQuote(join("\n— ", text, r.text(credit)))
}

func (r *richReader) list(items []models.RichBlockListItem) string {
	lines := make([]string, len(items))
	for i, item := range items {
		label := "-"
		if item.Value != 0 || item.Type != "" { // Only the items of an ordered list have these.
			label = cmp.Or(item.Label, "1.")
		}
		text := strings.ReplaceAll(r.blocks(item.Blocks), "\n", "\n"+strings.Repeat(" ", len(label)+1))
		if item.HasCheckbox {
			label += " " + checkbox(item.IsChecked)
		}
		lines[i] = label + " " + text
	}
	return strings.Join(lines, "\n")
}

// maxColumns is the most columns that Telegram allows in a table.
const maxColumns = 20

// table writes a Markdown table, whose first row is the header. A cell that spans several rows or
// columns is followed by empty cells, so that the other cells stay in their columns.
func (r *richReader) table(rows [][]models.RichBlockTableCell) string {
	escape := strings.NewReplacer("|", `\|`, "\n", "<br>")
	grid := make([][]string, len(rows))
	coveredUntil := map[int]int{} // for each column, the first row that no earlier cell covers
	width := 0
	for y, row := range rows {
		for _, cell := range row {
			for coveredUntil[len(grid[y])] > y {
				grid[y] = append(grid[y], "")
			}
			text := escape.Replace(r.text(cell.Text))
			for range min(max(cell.Colspan, 1), maxColumns) {
				coveredUntil[len(grid[y])] = y + cell.Rowspan
				grid[y], text = append(grid[y], text), ""
			}
		}
		width = max(width, len(grid[y]))
	}
	if width == 0 {
		return ""
	}
	var lines []string
	for _, row := range slices.Insert(grid, 1, slices.Repeat([]string{"---"}, width)) {
		lines = append(lines, "| "+strings.Join(slices.Concat(row, make([]string, width-len(row))), " | ")+" |")
	}
	return strings.Join(lines, "\n")
}

func (r *richReader) text(t *models.RichText) string {
	if t == nil {
		return ""
	}
	styled := func(kind models.MessageEntityType, inner *models.RichText) string {
		return r.marked(models.MessageEntity{Type: kind}, inner)
	}
	switch t.Type {
	case "":
		var out strings.Builder
		for i := range t.Array {
			out.WriteString(r.text(&t.Array[i]))
		}
		return t.PlainText + out.String()
	case models.RichTextTypeBold:
		return styled(models.MessageEntityTypeBold, &t.RichTextBold.Text)
	case models.RichTextTypeMarked:
		return styled(models.MessageEntityTypeBold, &t.RichTextMarked.Text)
	case models.RichTextTypeItalic:
		return styled(models.MessageEntityTypeItalic, &t.RichTextItalic.Text)
	case models.RichTextTypeUnderline:
		return styled(models.MessageEntityTypeUnderline, &t.RichTextUnderline.Text)
	case models.RichTextTypeStrikethrough:
		return styled(models.MessageEntityTypeStrikethrough, &t.RichTextStrikethrough.Text)
	case models.RichTextTypeSpoiler:
		return styled(models.MessageEntityTypeSpoiler, &t.RichTextSpoiler.Text)
	case models.RichTextTypeCode:
		return styled(models.MessageEntityTypeCode, &t.RichTextCode.Text)
	case models.RichTextTypeDateTime:
		e := models.MessageEntity{Type: models.MessageEntityTypeDateTime, UnixTime: t.RichTextDateTime.UnixTime}
		return r.marked(e, &t.RichTextDateTime.Text)
	case models.RichTextTypeSubscript:
		return enclose("<sub>", r.text(&t.RichTextSubscript.Text), "</sub>")
	case models.RichTextTypeSuperscript:
		return enclose("<sup>", r.text(&t.RichTextSuperscript.Text), "</sup>")
	case models.RichTextTypeMathematicalExpression:
		return "$" + t.RichTextMathematicalExpression.Expression + "$"
	case models.RichTextTypeCustomEmoji:
		return t.RichTextCustomEmoji.AlternativeText
	case models.RichTextTypeAnchor:
		return ""
	}
	return r.link(t)
}

// link writes the kinds of text that a reader can tap.
func (r *richReader) link(t *models.RichText) string {
	switch t.Type {
	case models.RichTextTypeMention:
		return r.mention(models.MessageEntity{Type: models.MessageEntityTypeMention}, &t.RichTextMention.Text)
	case models.RichTextTypeTextMention:
		e := models.MessageEntity{Type: models.MessageEntityTypeTextMention, User: t.RichTextTextMention.User}
		return r.mention(e, &t.RichTextTextMention.Text)
	case models.RichTextTypeURL:
		return withDetail(r.text(&t.RichTextURL.Text), t.RichTextURL.URL)
	case models.RichTextTypeEmailAddress:
		return withDetail(r.text(&t.RichTextEmailAddress.Text), t.RichTextEmailAddress.EmailAddress)
	case models.RichTextTypePhoneNumber:
		return withDetail(r.text(&t.RichTextPhoneNumber.Text), t.RichTextPhoneNumber.PhoneNumber)
	case models.RichTextTypeBankCardNumber:
		return withDetail(r.text(&t.RichTextBankCardNumber.Text), t.RichTextBankCardNumber.BankCardNumber)
	case models.RichTextTypeTonAddress:
		return withDetail(r.text(&t.RichTextTonAddress.Text), t.RichTextTonAddress.Address)
	case models.RichTextTypeButton:
		button := &t.RichTextButton.Button
		return describeButtons([]string{withDetail(r.text(&button.Text), button.URL)})
	case models.RichTextTypeHashtag:
		return r.text(&t.RichTextHashtag.Text)
	case models.RichTextTypeCashtag:
		return r.text(&t.RichTextCashtag.Text)
	case models.RichTextTypeBotCommand:
		return r.text(&t.RichTextBotCommand.Text)
	case models.RichTextTypeAnchorLink:
		return r.text(&t.RichTextAnchorLink.Text)
	case models.RichTextTypeReference:
		return r.text(&t.RichTextReference.Text)
	case models.RichTextTypeReferenceLink:
		return r.text(&t.RichTextReferenceLink.Text)
	}
	return r.leaveOut(unknownRichPart)
}

func (r *richReader) marked(e models.MessageEntity, inner *models.RichText) string {
	return r.level.apply(e, r.text(inner))
}

func (r *richReader) mention(e models.MessageEntity, inner *models.RichText) string {
	label := r.text(inner)
	r.mentions = append(r.mentions, richMention{label, e})
	return label
}
