package schema

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

var (
	errNotASCII = errors.New("has a character that the column's character set, ascii, cannot hold")
	errNotBMP   = errors.New("has a character, such as an emoji, that the column's character set, utf8mb3, cannot hold: change it to utf8mb4")
)

// isCheckedCharset reports whether toText knows all that the character set refuses.
func isCheckedCharset(name string) bool {
	return name == "utf8mb4" || name == "utf8mb3" || name == "ascii"
}

func (c *Column) toText(s string) (string, error) {
	if !utf8.ValidString(s) {
		return "", errNotUTF8
	}
	switch c.Charset {
	case "ascii":
		if hasByteFrom(s, utf8.RuneSelf) {
			return "", errNotASCII
		}
	case "utf8mb3":
		if hasByteFrom(s, 0xF0) { // how every four-byte character starts
			return "", errNotBMP
		}
	}
	d := &c.details
	if int64(len(s)) > d.Length &&
		(d.Unit == inBytes || d.Unit == inCharacters && int64(utf8.RuneCountInString(s)) > d.Length) {
		return "", d.errTooLong()
	}
	if d.Padded {
		s = strings.TrimRight(s, " ")
	}
	return s, nil
}

func hasByteFrom(s string, least byte) bool {
	for i := range len(s) {
		if s[i] >= least {
			return true
		}
	}
	return false
}

func (d *details) errTooLong() error {
	return fmt.Errorf("longer than %d %s", d.Length, d.Unit)
}

func (c *Column) toBinary(v Value) (string, error) {
	d := &c.details
	if v.Kind == String {
		if d.Padded && d.Length == 16 {
			if id, ok := parseUUID(v.Text); ok {
				return id, nil
			}
		}
		if !utf8.ValidString(v.Text) {
			return "", errNotUTF8
		}
	}
	spare := d.Length - int64(len(v.Text))
	switch {
	case spare < 0 && d.Unit != "":
		return "", d.errTooLong()
	case spare > 0 && d.Padded:
		return v.Text + strings.Repeat("\x00", int(spare)), nil
	}
	return v.Text, nil
}

// parseUUID returns the 16 bytes of the 8-4-4-4-12 form, in the order written.
func parseUUID(s string) (string, bool) {
	if len(s) != 36 || s[8] != '-' || s[13] != '-' || s[18] != '-' || s[23] != '-' {
		return "", false
	}
	var id [16]byte
	_, err := hex.Decode(id[:], []byte(s[:8]+s[9:13]+s[14:18]+s[19:23]+s[24:]))
	return string(id[:]), err == nil
}
