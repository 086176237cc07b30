package buffer

import (
	"crypto/rand"
	"encoding/base64"

	"github.com/headpond/headpond/internal/entry"
)

// fromBytes is the most that "@from" adds to an entry.
const fromBytes = len(`"@from":"0123456789abcdef.9223372036854775807",`)

// randomID returns 96 random bits. It is short because every entry carries one.
func randomID() string {
	var id [12]byte
	_, _ = rand.Read(id[:]) // never fails
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// identifyAlone gives an entry a source of its own, as it will not keep its place in a sequence.
func identifyAlone(text string) string { return entry.Prepend(text, "@from", randomID()+".1") }
