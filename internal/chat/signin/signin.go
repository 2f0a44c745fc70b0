// Package signin knows the form of the console's sign-in links.
package signin

// TokenPrefix starts the fragment of a link, so that a token can be recognised wherever it is pasted.
const TokenPrefix = "signin-"

// Link returns the link for a token. The token is in the fragment, which a browser sends to no server.
func Link(consoleURL, token string) string { return consoleURL + "/login#" + TokenPrefix + token }
