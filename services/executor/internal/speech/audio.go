// Package speech identifies audio files, and sends them to a transcription server.
package speech

import (
	"bytes"
	"encoding/binary"
	"time"
)

// Audio is the content of a file in a known format.
type Audio struct {
	Content []byte
	// Extension is the format's usual one, such as ".ogg". Servers choose a decoder by it, and many
	// refuse ".oga" and ".opus", which are the same format.
	Extension string
	MediaType string
	// Length is zero if the format's header does not give it.
	Length time.Duration
}

// Identify recognises a file by its content, because its name and type are the sender's choice. A decoder
// such as ffmpeg would also open a playlist, and read the files and addresses in it.
func Identify(content []byte) (_ Audio, known bool) {
	has := func(offset int, magic string) bool {
		return len(content) >= offset && bytes.HasPrefix(content[offset:], []byte(magic))
	}
	switch {
	case has(0, "OggS"):
		return Audio{content, ".ogg", "audio/ogg", opusLength(content)}, true
	case has(0, "RIFF") && has(8, "WAVE"):
		return Audio{content, ".wav", "audio/wav", waveLength(content)}, true
	case has(4, "ftypM4A"):
		return Audio{content, ".m4a", "audio/mp4", mp4Length(content)}, true
	case has(4, "ftyp"):
		return Audio{content, ".mp4", "video/mp4", mp4Length(content)}, true
	case has(0, "\x1a\x45\xdf\xa3"):
		return Audio{content, ".webm", "audio/webm", 0}, true
	case has(0, "fLaC"):
		return Audio{content, ".flac", "audio/flac", 0}, true
	case has(0, "#!AMR"):
		return Audio{content, ".amr", "audio/amr", 0}, true
	case len(content) > 1 && content[0] == 0xff && content[1]&0xf6 == 0xf0:
		return Audio{content, ".aac", "audio/aac", 0}, true
	case has(0, "ID3") && audioFollowsTags(content),
		len(content) > 1 && content[0] == 0xff && content[1]&0xe0 == 0xe0:
		return Audio{content, ".mp3", "audio/mpeg", 0}, true
	}
	return Audio{}, false
}

// audioFollowsTags checks what comes after a file's ID3 tags, because a decoder skips the tags and picks the
// format by the rest. Padding with zeros is accepted, since no playlist starts with a zero.
func audioFollowsTags(content []byte) bool {
	const headerSize, flagsAt, sizeAt, hasFooter = 10, 5, 6, 0x10
	for bytes.HasPrefix(content, []byte("ID3")) {
		if len(content) < headerSize {
			return true
		}
		size := 0
		for _, part := range content[sizeAt:headerSize] {
			size = size<<7 | int(part&0x7f)
		}
		if content[flagsAt]&hasFooter != 0 {
			size += headerSize
		}
		content = content[min(len(content), headerSize+size):]
	}
	_, known := Identify(content)
	return known || len(content) == 0 || content[0] == 0
}

// opusLength reads the position of the last Ogg page, which Opus counts in samples at 48 kHz.
func opusLength(content []byte) time.Duration {
	const headerSize, positionAt, sampleRate = 27, 6, 48000
	var samples int64
	for first := true; len(content) >= headerSize && bytes.HasPrefix(content, []byte("OggS")); first = false {
		body := min(len(content), headerSize+int(content[headerSize-1]))
		if first && !bytes.HasPrefix(content[body:], []byte("OpusHead")) {
			return 0
		}
		samples = max(samples, int64(binary.LittleEndian.Uint64(content[positionAt:]))) // A page may have -1.
		end := body
		for _, segment := range content[headerSize:body] {
			end += int(segment)
		}
		content = content[min(len(content), end):]
	}
	return length(uint64(samples), sampleRate)
}

// waveLength divides the size of the samples by the bytes a second that the format chunk gives.
func waveLength(content []byte) time.Duration {
	var rate uint32
	for rest := content[12:]; len(rest) >= 8; {
		name, body := string(rest[:4]), rest[8:]
		size := min(uint64(binary.LittleEndian.Uint32(rest[4:])), uint64(len(body)))
		if name == "fmt " && size >= 12 {
			rate = binary.LittleEndian.Uint32(body[8:])
		}
		if name == "data" {
			return length(size, rate)
		}
		rest = body[min(size+size%2, uint64(len(body))):]
	}
	return 0
}

// mp4Length reads the movie header. A recorder that writes fragments leaves the length there unknown.
func mp4Length(content []byte) time.Duration {
	header := mp4Box(mp4Box(content, "moov"), "mvhd")
	switch {
	case len(header) >= 20 && header[0] == 0 && binary.BigEndian.Uint32(header[16:]) != 1<<32-1:
		return length(uint64(binary.BigEndian.Uint32(header[16:])), binary.BigEndian.Uint32(header[12:]))
	case len(header) >= 32 && header[0] == 1 && binary.BigEndian.Uint64(header[24:]) != 1<<64-1:
		return length(binary.BigEndian.Uint64(header[24:]), binary.BigEndian.Uint32(header[20:]))
	}
	return 0
}

// mp4Box returns the body of the first box with that name, or nil.
func mp4Box(boxes []byte, name string) []byte {
	for len(boxes) >= 8 {
		size, header := uint64(binary.BigEndian.Uint32(boxes)), uint64(8)
		if size == 1 && len(boxes) >= 16 {
			size, header = binary.BigEndian.Uint64(boxes[8:]), 16
		}
		if size < header || size > uint64(len(boxes)) {
			return nil
		}
		if string(boxes[4:8]) == name {
			return boxes[header:size]
		}
		boxes = boxes[size:]
	}
	return nil
}

// length returns whole seconds, and at most a year so that a wrong header cannot overflow it.
func length(units uint64, perSecond uint32) time.Duration {
	const year = 365 * 24 * 60 * 60
	if perSecond == 0 {
		return 0
	}
	return time.Duration(min(units/uint64(perSecond), year)) * time.Second
}
