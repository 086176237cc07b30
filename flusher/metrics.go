package flusher

import (
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headpond/headpond/internal/entry"
)

// metrics are a Flusher's. Shards count towards their queue.
type metrics struct {
	entries, coalesced, retries *prometheus.CounterVec
	batchSize, commitTime       *prometheus.HistogramVec

	workers sync.Map // of *worker
}

// reading is a queue at its workers' last looks.
type reading struct{ backlog, flying, delayed, age, held, paused, owned float64 }

var gauges = []struct {
	*prometheus.Desc
	value func(*reading) float64
}{
	{gauge("backlog_entries", "Entries that are due and not yet settled."), func(r *reading) float64 { return r.backlog }},
	{gauge("in_flight_entries", "Entries that are taken and not yet acked."), func(r *reading) float64 { return r.flying }},
	{gauge("delayed_entries", "Delayed entries that are not yet due."), func(r *reading) float64 { return r.delayed }},
	{gauge("oldest_entry_age_seconds", "How long the oldest entry of the backlog has waited."), func(r *reading) float64 { return r.age }},
	{gauge("held", "1 if an error or a wait keeps the queue from making progress."), func(r *reading) float64 { return r.held }},
	{gauge("paused", "1 if the queue is paused."), func(r *reading) float64 { return r.paused }},
	{gauge("owned", "Shards of the queue that this flusher owns."), func(r *reading) float64 { return r.owned }},
}

func gauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("headpond_"+name, help, []string{"queue"}, nil)
}

func newMetrics(registry prometheus.Registerer) (*metrics, error) {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "headpond_" + name, Help: help}, append([]string{"queue"}, labels...))
	}
	histogram := func(name, help string, buckets []float64) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "headpond_" + name, Help: help, Buckets: buckets}, []string{"queue"})
	}
	m := &metrics{
		entries:    counter("entries_total", "Entries settled by this flusher. Repeats count as skipped.", "outcome"),
		coalesced:  counter("coalesced_rows_total", "Updates that were folded into another of the same row."),
		retries:    counter("retries_total", "Work that had to be done again.", "cause"),
		batchSize:  histogram("batch_entries", "Entries in a batch.", prometheus.ExponentialBuckets(1, 4, 9)),
		commitTime: histogram("commit_seconds", "Time from a transaction's start to its commit.", prometheus.DefBuckets),
	}
	if registry == nil {
		return m, nil
	}
	return m, errors.Join(registry.Register(m.entries), registry.Register(m.coalesced), registry.Register(m.retries),
		registry.Register(m.batchSize), registry.Register(m.commitTime), registry.Register(m))
}

// watch includes a worker in the gauges until the result is called.
func (m *metrics) watch(w *worker) (stop func()) {
	m.workers.Store(w, nil)
	return func() { m.workers.Delete(w) }
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, g := range gauges {
		out <- g.Desc
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	readings := map[string]*reading{}
	for key := range m.workers.Range {
		w := key.(*worker)
		if readings[w.spec.Name] == nil {
			readings[w.spec.Name] = new(reading)
		}
		readings[w.spec.Name].add(w)
	}
	for name, r := range readings {
		for _, g := range gauges {
			out <- prometheus.MustNewConstMetric(g.Desc, prometheus.GaugeValue, g.value(r), name)
		}
	}
}

func (r *reading) add(w *worker) {
	owner, s := w.owner.Load(), w.state.Load()
	if owner {
		r.owned++
	}
	if w.health.cause() != "" || !owner && s != nil && s.Held != "" {
		r.held = 1
	}
	if s == nil {
		return
	}
	if s.Paused {
		r.paused = 1
	}
	r.backlog += float64(s.Backlog())
	r.flying += float64(s.Flying)
	r.delayed += float64(s.Delayed - s.Due)
	if oldest := w.ages.oldest.Load(); oldest > 0 {
		r.age = max(r.age, float64(s.Now-oldest)/1000)
	}
}

// meters are one queue's counters.
type meters struct {
	applied, skipped, dead, coalesced prometheus.Counter
	retries                           *prometheus.CounterVec
	batchSize, commitTime             prometheus.Observer
}

func (m *metrics) of(queue string) *meters {
	return &meters{
		applied:    m.entries.WithLabelValues(queue, string(entry.Applied)),
		skipped:    m.entries.WithLabelValues(queue, string(entry.Skipped)),
		dead:       m.entries.WithLabelValues(queue, string(entry.Dead)),
		coalesced:  m.coalesced.WithLabelValues(queue),
		retries:    m.retries.MustCurryWith(prometheus.Labels{"queue": queue}),
		batchSize:  m.batchSize.WithLabelValues(queue),
		commitTime: m.commitTime.WithLabelValues(queue),
	}
}

func (m *meters) retried(cause string) { m.retries.WithLabelValues(cause).Inc() }

func (m *meters) committed(began time.Time, folded int) {
	m.commitTime.Observe(time.Since(began).Seconds())
	m.coalesced.Add(float64(folded))
}

func (m *meters) settled(b *batch) {
	m.applied.Add(float64(b.tally.Applied))
	m.skipped.Add(float64(b.tally.Skipped))
	m.dead.Add(float64(b.tally.Dead))
	m.batchSize.Observe(float64(len(b.items)))
}
