// Package markdown renders an agent's Markdown for each channel, and splits it
// to fit the channel's messages.
package markdown
