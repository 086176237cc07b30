package buffer

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	mathrand "math/rand/v2"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/headpond/headpond/internal/entry"
	"github.com/headpond/headpond/schema"
)

// routingHash hashes the first of these that an entry has: its Route, its first row's
// primary key, the key that finds that row, its id. Producers of all versions must
// agree on the result, or one key's entries would go to two shards.
func routingHash(route []any, rows []entry.Row, id string) (uint64, error) {
	var h keyHash
	if len(route) > 0 {
		for _, value := range route {
			text, err := routeText(value)
			if err != nil {
				return 0, err
			}
			h.add(text)
		}
		return uint64(h), nil
	}
	if len(rows) > 0 {
		row := &rows[0]
		if keys := row.Table.Keys; len(keys) > 0 && keys[0].Name == "PRIMARY" && h.addKey(row, keys[0]) {
			return uint64(h), nil
		}
		if row.Match != nil && h.addKey(row, row.Key) {
			return uint64(h), nil
		}
	}
	if id != "" {
		return xxhash.Sum64String(id), nil
	}
	return mathrand.Uint64(), nil //nolint:gosec // only spreads the load
}

// routeText spells a value as a stored key would be spelled, so Route(7) goes where id 7 does.
func routeText(value any) (string, error) {
	text, err := entry.AppendValue(nil, value)
	if err != nil || text[0] != '"' {
		return string(text), err
	}
	var s string
	err = json.Unmarshal(text, &s)
	return s, err
}

type keyHash uint64

// add ignores letter case and trailing spaces, as most collations do.
func (h *keyHash) add(text string) {
	*h = *h*31 + keyHash(xxhash.Sum64String(strings.ToLower(strings.TrimRight(text, " "))))
}

// addKey adds the row's values for a key, if it has them all.
func (h *keyHash) addKey(row *entry.Row, key *schema.Key) bool {
	missing := func(column int) bool {
		v := row.Cells.Get(column)
		generated := v.Text == "0" && row.Table.Columns[column].AutoIncrement
		return v.Kind == schema.Absent || v.Kind == schema.Null || generated
	}
	if slices.ContainsFunc(key.Columns, missing) {
		return false
	}
	for _, column := range key.Columns {
		h.add(row.Cells.Get(column).Text)
	}
	return true
}

func (a *admitted) shard(shards int) int { return int(a.hash % uint64(max(shards, 1))) } //nolint:gosec // below shards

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
