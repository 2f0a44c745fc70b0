// Package spend works out what a turn has cost while it runs. Claude reports a cost only when a turn
// ends, so until then the cost is estimated from the tokens of each model call.
package spend

import "github.com/openstation-dev/openstation/internal/lazy"

// A price is in US dollars for a million tokens.
type price struct {
	input, output, cacheRead float64
}

// These hold for every model.
const (
	// A write to the cache costs a multiple of the input price.
	cacheWriteFactor, hourCacheWriteFactor = 1.25, 2
	usOnlyFactor                           = 1.1
	webSearchUSD                           = 0.01
)

// modelName finds the family and the version in the ids of all providers, such as
// "us.anthropic.claude-opus-4-1-20250805-v1:0". A date does not match as a version.
var modelName = lazy.Compile(`claude-([a-z]+-\d{1,2}(?:-\d{1,2})?)\b`)

// priceOf returns a model's price, and the factor by which fast mode raises it. A model that is not
// listed gets the highest price, so that a budget errs on the side of stopping early.
func priceOf(model string, promptTokens int64) (_ price, fastFactor float64) {
	var name string
	if match := modelName.FindStringSubmatch(model); match != nil {
		name = match[1]
	}
	switch name {
	case "haiku-4-5":
		return price{1, 5, 0.1}, 2
	case "haiku-5-5":
		if promptTokens > 100_000 {
			return price{0.5, 2.5, 0.05}, 2
		}
		return price{0.1, 0.5, 0.01}, 2
	case "sonnet-4", "sonnet-4-0", "sonnet-4-5", "sonnet-4-6":
		return price{3, 15, 0.3}, 2
	case "sonnet-5":
		return price{2, 10, 0.2}, 2
	case "sonnet-5-5":
		return price{2, 10, 0.1}, 2
	case "opus-4-6", "opus-4-7":
		return price{5, 25, 0.5}, 6
	case "opus-4-5", "opus-4-8", "opus-5":
		return price{5, 25, 0.5}, 2
	case "opus-5-5":
		return price{4, 20, 0.2}, 2
	case "fable-5", "mythos-5":
		return price{10, 50, 1}, 2
	case "fable-5-1", "mythos-5-1":
		return price{10, 50, 0.25}, 2
	case "fable-5-2", "mythos-5-2":
		return price{8, 40, 0.2}, 2
	default: // This is the price of Opus 4 and 4.1.
		return price{15, 75, 1.5}, 2
	}
}

// The kinds of thing that a model call is charged for.
const (
	input = iota
	output
	cacheRead
	cacheWrite
	webSearch
	kinds
)

// usage is the API's account of a call.
type usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Cache      struct {
		// Hour is the part of CacheWrite that is kept for an hour.
		Hour int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	Tools struct {
		WebSearches int64 `json:"web_search_requests"`
	} `json:"server_tool_use"`
	Speed  string `json:"speed"`
	Region string `json:"inference_geo"`
}

// A charge is a count and its cost for each kind.
type charge [kinds]struct {
	count int64
	usd   float64
}

// chargeFor prices one call.
func chargeFor(model string, u usage) (c charge) {
	p, fastFactor := priceOf(model, u.Input+u.CacheRead+u.CacheWrite)
	scale := 1e-6
	if u.Speed == "fast" {
		scale *= fastFactor
	}
	if u.Region == "us" {
		scale *= usOnlyFactor
	}
	set := func(kind int, count int64, each float64) { c[kind].count, c[kind].usd = count, float64(count)*each }
	set(input, u.Input, p.input*scale)
	set(output, u.Output, p.output*scale)
	set(cacheRead, u.CacheRead, p.cacheRead*scale)
	set(cacheWrite, u.CacheWrite, p.input*cacheWriteFactor*scale)
	keptForAnHour := float64(min(u.Cache.Hour, u.CacheWrite))
	c[cacheWrite].usd += keptForAnHour * p.input * (hourCacheWriteFactor - cacheWriteFactor) * scale
	set(webSearch, u.Tools.WebSearches, webSearchUSD)
	return c
}
