package entry

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/headpond/headpond/schema"
)

// DecodeTask fills e from an entry of a task queue and returns its payload.
// Only a JSON object can hold instructions. The payload is its "@payload" if it
// has one, and otherwise all the bytes as they were pushed.
func (d *Decoder) DecodeTask(raw string, e *Entry) (payload string, err error) {
	if len(raw) <= d.Limits.MaxBytes() {
		if v := jsontext.Value(strings.TrimPrefix(raw, bom)); v.Kind() != '{' || !v.IsValid(scanOptions...) {
			*e = Entry{}
			return raw, nil
		}
	}
	fields, refusal := d.header(raw, e)
	if refusal != nil {
		return "", refusal
	}
	for _, f := range fields {
		if !strings.EqualFold(f.name, "@payload") {
			continue
		}
		if len(fields) > 1 {
			return "", refuse(`other fields cannot stand beside "@payload"; put them inside it`)
		}
		if f.value.Kind != schema.Document {
			return f.json, nil
		}
		v, err := d.scan.document(f.value)
		if err != nil {
			return "", refuse(`"@payload": %v`, err)
		}
		return v.Text, nil
	}
	return raw, nil
}

// Task returns the entry for a task, given the JSON text of its "@payload".
func Task(id, payload string) string {
	return Prepend(`{"@payload":`+payload+"}", "@id", id)
}

// Base64 returns the JSON text that stands for some bytes.
func Base64(data []byte) string { return string(appendBase64(nil, data)) }

func (d *Decoder) followUps(then field) ([]FollowUp, *Refusal) {
	bad := refuse(`"@then" must be an array of {"queue": "name", "payload": …}`)
	elements, refusal := d.scan.array(nil, then.json)
	if refusal != nil {
		return nil, bad
	}
	tasks := make([]FollowUp, len(elements))
	for i, element := range elements {
		fields, refusal := d.scan.object(nil, element.json)
		if refusal != nil || len(fields) != 2 {
			return nil, bad
		}
		for _, f := range fields {
			switch {
			case strings.EqualFold(f.name, "queue") && f.value.Kind == schema.String:
				tasks[i].Queue = f.value.Text
			case strings.EqualFold(f.name, "payload"):
				tasks[i].Payload = f.json
			}
		}
		if tasks[i].Payload == "" || !ValidQueue(tasks[i].Queue) {
			return nil, bad
		}
	}
	return tasks, nil
}

// ValidQueue reports whether a table or task queue can have this name. Braces would
// change a Redis key's hash tag, and "#" and ":" mark shards and existing lists.
func ValidQueue(name string) bool {
	return name != "" && len(name) <= 192 && !strings.ContainsAny(name, "{}#:")
}
