package manifest

const defaultListen = "127.0.0.1:8080"

func decodeConnectors(v value) (c Connectors) {
	v.fields(keys{
		ConnectorTelegram: into(&c.Telegram, decodeTelegram),
		ConnectorSlack:    into(&c.Slack, decodeSlack),
		ConnectorEmail:    into(&c.Email, decodeEmail),
		ConnectorHTTP:     into(&c.HTTP, decodeHTTP),
	})
	return c
}

func decodeTelegram(v value) *Telegram {
	var t Telegram
	v.fields(keys{"token": into(&t.Token, value.template), "api_url": into(&t.APIURL, value.template)}, "token")
	return &t
}

func decodeSlack(v value) *Slack {
	var s Slack
	v.fields(keys{
		"bot_token": into(&s.BotToken, value.template),
		"app_token": into(&s.AppToken, value.template),
		"api_url":   into(&s.APIURL, value.template),
	}, "bot_token", "app_token")
	return &s
}

func decodeEmail(v value) *Email {
	var e Email
	v.fields(keys{
		"address":               into(&e.Address, value.template),
		"imap":                  into(&e.IMAP, value.template),
		"smtp":                  into(&e.SMTP, value.template),
		"username":              into(&e.Username, value.template),
		"password":              into(&e.Password, value.template),
		"authserv_id":           into(&e.AuthservID, value.template),
		"trust_unauthenticated": into(&e.TrustUnauthenticated, value.boolean),
	}, "address", "imap", "smtp", "password")
	if e.AuthservID == "" && !e.TrustUnauthenticated {
		v.fail("has no authserv_id, so no sender could be verified",
			"add `authserv_id:` with the first word of the top Authentication-Results header in a mail this mailbox received")
	}
	if e.Username == "" {
		e.Username = e.Address
	}
	return &e
}

func decodeHTTP(v value) *HTTP {
	h := HTTP{Listen: defaultListen}
	v.fields(keys{"listen": into(&h.Listen, value.listenAddress), "tokens": into(&h.Tokens, mapOf(value.template))})
	return &h
}
