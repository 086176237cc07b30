package flusher

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headpond/headpond/internal/entry"
	"github.com/headpond/headpond/internal/queue"
	"github.com/headpond/headpond/internal/store"
	"github.com/headpond/headpond/schema"
)

// zoneEvery is how often the server's time zone is read again.
const zoneEvery = time.Minute

// schemas keeps the served tables' definitions current.
type schemas struct {
	store   *store.Store
	names   []string
	setting string // the time zone, or "" for the server's
	current atomic.Pointer[snapshot]

	// reading is held during a refresh, and guards the rest.
	reading chan struct{}
	zone    *time.Location
	zoneAt  time.Time
}

// snapshot is the tables at one time. It may be out of date: each transaction checks the
// tables that it depends on before it commits.
type snapshot struct {
	at     time.Time
	clock  schema.Clock
	packet int // the size of the largest value that the server takes
	names  []string
	tables map[string]*schema.Table
	errors map[string]error
}

func newSchemas(s *store.Store, tables []string, zone string) *schemas {
	return &schemas{store: s, names: tables, setting: zone, reading: make(chan struct{}, 1)}
}

// refresh returns a snapshot that was read after a time.
func (s *schemas) refresh(ctx context.Context, since time.Time) (*snapshot, error) {
	if err := enter(ctx, s.reading); err != nil {
		return nil, err
	}
	defer leave(s.reading)
	old := s.current.Load()
	if old != nil && old.at.After(since) {
		return old, nil
	}
	fresh, err := s.read(ctx, old)
	if err != nil {
		s.zoneAt = time.Time{} // the next server may be another
		return nil, err
	}
	s.current.Store(fresh)
	return fresh, nil
}

func (s *schemas) read(ctx context.Context, old *snapshot) (*snapshot, error) {
	now := time.Now()
	if now.Sub(s.zoneAt) > zoneEvery {
		zone, err := parseZone(s.setting)
		if zone == nil && err == nil {
			zone, err = s.store.ServerZone(ctx)
		}
		if err != nil {
			return nil, err
		}
		s.zone, s.zoneAt = zone, now
	}
	_, offset := now.In(s.zone).Zone()
	fresh := &snapshot{
		at: now, clock: schema.Clock{Zone: s.zone, Offset: offset}, names: s.names,
		tables: map[string]*schema.Table{}, errors: map[string]error{},
	}
	tx, err := s.store.Session(ctx, fresh.clock)
	if err != nil {
		return nil, err
	}
	defer tx.Close(ctx)
	fresh.packet = tx.Packet
	for _, name := range s.names {
		var known *schema.Table
		if old != nil && old.clock.Offset == offset {
			known = old.tables[name]
		}
		switch t, err := tx.Table(ctx, name, known); {
		case err == nil:
			fresh.tables[name] = t
		case store.CauseOf(err) == store.Unavailable || ctx.Err() != nil:
			return nil, err
		default:
			fresh.errors[name] = err // which holds only the queues that write this table
		}
	}
	return fresh, nil
}

// parseZone returns nil for "", which stands for the server's zone.
func parseZone(setting string) (*time.Location, error) {
	if setting == "" {
		return nil, nil
	}
	if t, err := time.Parse("-07:00", setting); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(setting, offset), nil
	}
	zone, err := time.LoadLocation(setting)
	if err != nil {
		return nil, fmt.Errorf(`time zone %q is neither a name like "Europe/Berlin" nor an offset like "+09:00"`, setting)
	}
	return zone, nil
}

func (s *snapshot) table(name string) (*schema.Table, error) {
	if t := s.tables[name]; t != nil {
		return t, nil
	}
	if err := s.errors[name]; err != nil {
		return nil, err
	}
	for _, served := range s.names {
		if strings.EqualFold(served, name) {
			return s.table(served)
		}
	}
	return nil, entry.RefuseTable(name, s.names)
}

// readable returns the tables that could be read. A nil snapshot has none.
func (s *snapshot) readable() (tables []*schema.Table) {
	if s != nil {
		for _, t := range s.tables {
			tables = append(tables, t)
		}
	}
	return tables
}

func (s *snapshot) decoder(spec *queue.Spec) *entry.Decoder {
	d := new(entry.Decoder)
	s.configure(d, spec)
	return d
}

func (s *snapshot) configure(d *entry.Decoder, spec *queue.Spec) {
	d.Table, d.Lookup, d.Clock, d.Limits, d.Mapping = spec.Table, s.table, s.clock, spec.Limits, spec.Mapping
}

// enter takes a place in a semaphore.
func enter(ctx context.Context, semaphore chan<- struct{}) error {
	select {
	case semaphore <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func leave(semaphore <-chan struct{}) { <-semaphore }
