package console

import (
	"fmt"
	"html/template"
)

// icon returns a decorative SVG image. The text beside it must carry the meaning.
func icon(name string) (template.HTML, error) {
	outline := iconOutline(name)
	if outline == "" {
		return "", fmt.Errorf("there is no icon %q", name)
	}
	return template.HTML(`<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d="` + outline + `"/></svg>`), nil
}

// iconOutline returns an icon's path on a grid of 20 by 20, or "".
func iconOutline(name string) string {
	const circle = "M2.5 10a7.5 7.5 0 1 0 15 0a7.5 7.5 0 1 0-15 0"
	switch name {
	case "logo":
		return "M2 10h4M14 10h4M6 10a4 4 0 1 0 8 0a4 4 0 1 0-8 0"
	case "overview":
		return "M3 3h6v8H3zM12 3h5v4h-5zM12 10h5v7h-5zM3 14h6v3H3z"
	case "chat":
		return "M3 4h14v10H9l-4 3v-3H3z"
	case "approvals":
		return "M10 2.5l6 2v5c0 4-2.5 6.5-6 8c-3.5-1.5-6-4-6-8v-5zM7.5 10l2 2l3-4"
	case "turns":
		return "M3 5h1M7 5h10M3 10h1M7 10h10M3 15h1M7 15h10"
	case "conversations":
		return "M2.5 3h11v8H7l-2.5 2.5V11h-2zM16 7h1.5v8h-2v2.5L13 15H8.5v-1.5"
	case "jobs", "clock":
		return circle + "M10 6v4l3 2"
	case "usage":
		return "M3 3v14h14M7 14v-4M11 14V6M15 14V9"
	case "agents":
		return "M4 7h12v9H4zM10 7V3.5M7.5 11v1M12.5 11v1M2 10.5v2M18 10.5v2"
	case "people":
		return "M5 6.5a3 3 0 1 0 6 0a3 3 0 1 0-6 0M2.5 17c0-6 11-6 11 0M13.5 4c2.5 1 2.5 4 0 5M15.5 13c1.5 1 2 2 2 4"
	case "check":
		return "M4 10.5l4 4l8-9"
	case "close":
		return "M5 5l10 10M15 5L5 15"
	case "warning":
		return "M10 3l8 14H2zM10 8.5v3.5M10 14.5v.1"
	case "info":
		return circle + "M10 9.5V14M10 6.5v.1"
	case "stop":
		return "M5.5 5.5h9v9h-9z"
	case "play":
		return "M6 4l10 6l-10 6z"
	case "send":
		return "M10 16V4M5 9l5-5l5 5"
	case "plus":
		return "M10 4v12M4 10h12"
	case "search":
		return "M3 8.5a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0M12.5 12.5L17 17"
	case "download":
		return "M10 3v10M6 9l4 4l4-4M4 17h12"
	case "file":
		return "M5 2.5h6l4 4v11H5zM11 2.5v4h4"
	case "tool":
		return "M2.5 4h15v12h-15zM6 8l2.5 2L6 12M10.5 12.5H14"
	case "left":
		return "M12 5l-5 5l5 5"
	case "right":
		return "M8 5l5 5l-5 5"
	case "menu":
		return "M3 5h14M3 10h14M3 15h14"
	case "logout":
		return "M8 3H4v14h4M8 10h9M13.5 6.5L17 10l-3.5 3.5"
	}
	return ""
}
