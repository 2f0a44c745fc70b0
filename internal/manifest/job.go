package manifest

// keys returns the keys that schedules and triggers share.
func (j *Job) keys() keys {
	return keys{
		"agent":   into(&j.Agent, value.word),
		"message": into(&j.Message, value.text),
		"deliver": into(&j.Deliver, decodeDestination),
		"resume":  into(&j.Resume, value.boolean),
	}
}

func decodeDestination(v value) *Destination {
	var d Destination
	var chat *value
	v.fields(keys{
		"connector": into(&d.Connector, value.word),
		"chat":      func(v value) { chat = &v },
	}, "connector", "chat")
	readChat := SpecOf(d.Connector).readChat
	if readChat == nil {
		readChat = value.id
	}
	if chat != nil {
		d.Chat = readChat(*chat)
	}
	return &d
}

func decodeTrigger(v value) (t Trigger) {
	v.checkName(v.key())
	known := t.keys()
	known["secret"] = into(&t.Secret, value.template)
	known["cooldown"] = into(&t.Cooldown, value.duration)
	v.fields(known, "secret", "agent", "message")
	return t
}
