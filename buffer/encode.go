package buffer

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/headpond/headpond/internal/entry"
	"github.com/headpond/headpond/internal/queue"
)

func (e *Entry) queue() string { return cmp.Or(e.via, e.name) }

// validate finds the mistakes that the entry's text would not show.
func (e *Entry) validate() *entry.Refusal {
	switch {
	case e.kind == 0:
		return refuse("the entry is empty; make one with Insert, Update, Group or the like")
	case e.kind == kindGroup && len(e.rows) == 0:
		return refuse("a Group needs at least one write")
	case !entry.ValidQueue(e.queue()):
		return refuse(`%.64q cannot name a table or queue: use 1 to 192 bytes without "{", "}", "#" or ":"`, e.queue())
	case e.kind != kindRow && (e.key != nil || e.add != nil || e.cond != nil || e.newer != ""):
		return refuse("Key, Add, If and Newer belong on an Ignore, Upsert, Update or Delete")
	case len(e.id) > entry.MaxIDBytes || !utf8.ValidString(e.id):
		return refuse("an ID must be valid UTF-8 of at most %d bytes", entry.MaxIDBytes)
	case math.IsNaN(e.score):
		return refuse("a Priority cannot be NaN")
	}
	for i := range e.rows {
		r := &e.rows[i]
		if r.kind != kindRow {
			return refuse("a Group holds only Insert, Ignore, Upsert, Update and Delete")
		}
		if r.id != "" || r.notify != "" || r.via != "" || r.then != nil || r.route != nil || r.place != queue.Tail {
			return refuse("ID, Notify, Then, At, After, Priority, Route and Via belong on the Group, not on a write in it")
		}
	}
	return nil
}

// encoder writes an entry's text, all but its identity. Every member is written with a
// comma after it, which end takes back.
type encoder struct {
	text    []byte
	refusal *entry.Refusal
}

func (w *encoder) encode(e *Entry) (string, *entry.Refusal) {
	w.text, w.refusal = w.text[:0], e.validate()
	if w.refusal != nil {
		return "", w.refusal
	}
	w.write("{")
	w.member("@notify", e.notify)
	w.followUps(e.then)
	switch e.kind {
	case kindRow:
		w.row(e, e.queue())
	case kindGroup:
		w.write(`"@rows":[`)
		for i := range e.rows {
			w.write("{")
			w.row(&e.rows[i], e.queue())
			w.end("},")
		}
		w.end("],")
	case kindTask:
		w.payload("@payload", e.value)
	case kindRaw:
		return w.raw(e.value.(string))
	}
	w.end("}")
	return string(w.text), w.refusal
}

func (w *encoder) raw(text string) (string, *entry.Refusal) {
	const space = " \t\r\n"
	members, ok := strings.CutPrefix(strings.Trim(strings.TrimPrefix(text, "\ufeff"), space), "{")
	if !ok {
		return "", refuse("not a JSON object")
	}
	if strings.HasPrefix(strings.TrimLeft(members, space), "}") {
		w.end("")
	}
	return string(w.text) + members, w.refusal
}

func (w *encoder) row(e *Entry, queue string) {
	if e.op != entry.Insert {
		w.member("@op", e.op.String())
	}
	if e.name != queue {
		w.write(`"@table":`)
		w.value("@table", e.name)
	}
	if len(e.key) > 0 {
		w.write(`"@key":[`)
		for _, column := range e.key {
			w.value("@key", column)
		}
		w.end("],")
	}
	w.member("@newer", e.newer)
	var refusal *entry.Refusal
	w.text, refusal = entry.AppendColumns(w.text, e.value)
	w.blame(e.name, refusal)
	w.columns(e.name, `"@add":{`, e.add)
	w.columns(e.name, `"@if":{`, e.cond)
}

func (w *encoder) columns(table, open string, columns []named) {
	if len(columns) == 0 {
		return
	}
	w.write(open)
	for _, c := range columns {
		var refusal *entry.Refusal
		w.text, refusal = entry.AppendColumn(w.text, c.name, c.value)
		w.blame(table, refusal)
	}
	w.end("},")
}

func (w *encoder) followUps(tasks []named) {
	if len(tasks) == 0 {
		return
	}
	w.write(`"@then":[`)
	for _, task := range tasks {
		w.write("{")
		w.member("queue", task.name)
		w.payload("payload", task.value)
		w.end("},")
	}
	w.end("],")
}

// member writes a string member, unless it is empty.
func (w *encoder) member(name, text string) {
	if text != "" {
		w.write(`"` + name + `":`)
		w.value(name, text)
	}
}

func (w *encoder) value(name string, value any) {
	text, err := entry.AppendValue(w.text, value)
	w.took(name, text, err)
}

func (w *encoder) payload(name string, payload any) {
	w.write(`"` + name + `":`)
	text, err := entry.AppendPayload(w.text, payload)
	w.took(name, text, err)
}

func (w *encoder) took(name string, text []byte, err error) {
	w.text = text
	w.write(",")
	if err != nil && w.refusal == nil {
		w.refusal = refuse("%q: %v", name, err)
	}
}

func (w *encoder) blame(table string, r *entry.Refusal) {
	if r != nil && w.refusal == nil {
		w.refusal = &entry.Refusal{Table: table, Column: r.Column, Reason: table + ": " + r.Reason}
	}
}

func (w *encoder) write(s string) { w.text = append(w.text, s...) }

func (w *encoder) end(s string) { w.text = append(bytes.TrimSuffix(w.text, []byte(",")), s...) }
