package flusher

import (
	"context"
	"strings"

	"github.com/headpond/headpond/internal/entry"
	"github.com/headpond/headpond/internal/queue"
	"github.com/headpond/headpond/internal/store"
)

// report sends the outcomes of committed items to those who asked for them.
func (t *term) report(ctx context.Context, items []item) error {
	var (
		asked   []*item
		unknown []store.Source
	)
	for i := range items {
		if it := &items[i]; !it.reported && (it.Reply != "" || it.Notify != "" && it.state != repeat) {
			if asked, it.reported = append(asked, it), true; it.state != fresh {
				unknown = append(unknown, store.EntrySource(it.name))
			}
		}
	}
	receipts, err := t.store.Receipts(ctx, t.token, t.receipts, unknown)
	if err != nil {
		return err
	}
	replies := map[string][]entry.Report{}
	var events []queue.Event
	for _, it := range asked {
		report := entry.Report{Queue: t.spec.Name, ID: it.ID, Outcome: it.outcome}
		if it.state != fresh {
			report.Outcome = entry.Outcome{Status: entry.Applied}
			if r, ok := receipts[store.EntrySource(it.name)]; ok {
				report.Outcome = entry.Outcome{Status: r.Status, Reason: r.Detail}
			}
		}
		if it.Notify != "" && it.state != repeat {
			events = append(events, queue.Event{Topic: it.Notify, Report: report})
		}
		if slash := strings.LastIndexByte(it.Reply, '/'); slash > 0 {
			report.Ref = it.Reply
			replies[it.Reply[:slash]] = append(replies[it.Reply[:slash]], report)
		}
	}
	for client, reports := range replies {
		if err := t.queue.Reply(ctx, client, reports); err != nil {
			return err
		}
	}
	if len(events) > 0 {
		if err := t.redis.Notify(ctx, events); err != nil {
			t.log.Warn("events were not published", "count", len(events), "cause", err)
		}
	}
	return nil
}
