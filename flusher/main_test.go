package flusher_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"flag"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"github.com/headpond/headpond/buffer"
	"github.com/headpond/headpond/flusher"
	"github.com/headpond/headpond/internal/e2e/testshop"
	"github.com/headpond/headpond/internal/testenv"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and overrides these. Most tests spend their time
	// waiting for a lease or a timeout, so more can run at once than there are cores.
	defaults := map[string]string{"rapid.checks": "50", "rapid.seed": "1", "rapid.nofailfile": "true", "test.parallel": "4"}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	testenv.Main(m)
}

type letter = testshop.Letter

var each, seqs = testshop.Each, testshop.Seqs

// shop runs flushers inside the test's process. A test may change its fields between them.
type shop struct {
	*testshop.Shop
	t *testing.T

	config flusher.Config
	// rdb and login are how flushers reach the servers.
	rdb   redis.UniversalClient
	login *mysql.Config

	redisAddr string
	log       logBuffer
}

func newShop(t *testing.T, ddl ...string) *shop {
	t.Helper()
	return newShopOn(t, testenv.NewRedis(t), testenv.Database(t, ddl...))
}

func newShopOn(t *testing.T, server *testenv.Redis, db *testenv.DB) *shop {
	t.Helper()
	s := newShopWith(t, server.Client(t), db)
	s.redisAddr = server.Addr
	return s
}

func newShopWith(t *testing.T, rdb redis.UniversalClient, db *testenv.DB) *shop {
	t.Helper()
	s := &shop{Shop: testshop.Open(t, rdb, db), t: t, rdb: rdb, login: db.Config()}
	s.config = flusher.Config{
		Tables: s.Tables, Lease: time.Second, ShutdownGrace: time.Second, ColumnGrace: -1, StallTimeout: 30 * time.Second,
		Logger: slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the flushers' log:\n%.6000s", s.log.String())
		}
	})
	return s
}

// proxyMySQL puts a proxy between later flushers and MySQL.
func (s *shop) proxyMySQL() *testenv.Proxy {
	proxy := testenv.NewProxy(s.t, s.login.Addr)
	s.login.Addr = proxy.Addr
	return proxy
}

// proxyRedis puts a proxy between Redis and later flushers and buffers.
func (s *shop) proxyRedis() *testenv.Proxy {
	proxy := testenv.NewProxy(s.t, s.redisAddr)
	rdb := redis.NewClient(&redis.Options{Addr: proxy.Addr, ReadTimeout: time.Second})
	s.t.Cleanup(func() { rdb.Close() })
	s.rdb = rdb
	return proxy
}

// within bounds a step that should take seconds, so that a hang fails one test only.
func (s *shop) within() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	s.t.Cleanup(cancel)
	return ctx
}

func (s *shop) newFlusher() *flusher.Flusher {
	s.t.Helper()
	f, err := flusher.New(s.rdb, s.login, s.config)
	s.Must(err)
	return f
}

func (s *shop) drain() {
	s.t.Helper()
	s.Must(s.newFlusher().Drain(s.within()))
}

type running struct {
	*flusher.Flusher
	stop func()
}

// start runs a flusher until it is stopped or the test ends.
func (s *shop) start() running {
	s.t.Helper()
	f := s.newFlusher()
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := f.Run(ctx); err != nil {
			s.t.Errorf("Run: %v", err)
		}
	})
	stop := func() { cancel(); wg.Wait() }
	s.t.Cleanup(stop)
	return running{f, stop}
}

// startIdle is start, and waits until the flusher has written seq 1 to events. A fault set
// after that meets a batch, and not the work of starting.
func (s *shop) startIdle() running {
	s.t.Helper()
	f := s.start()
	s.Push("events", seqs(1, 1)...)
	s.WaitSettled("events")
	return f
}

func (s *shop) buffer(options ...buffer.Option) *buffer.Buffer {
	b := buffer.New(s.rdb, options...)
	s.t.Cleanup(func() { b.Close() })
	return b
}

func (s *shop) inspector() *flusher.Inspector {
	s.t.Helper()
	i, err := flusher.NewInspector(s.Redis, s.Config(), "")
	s.Must(err)
	s.t.Cleanup(func() { i.Close() })
	return i
}

func (s *shop) status(queue string) flusher.QueueStatus {
	s.t.Helper()
	status, err := s.inspector().Status(s.within(), nil)
	s.Must(err)
	q := status.Queue(queue)
	if q == nil {
		s.t.Fatalf("status has no queue %q", queue)
	}
	return *q
}

func (s *shop) replay(want flusher.ReplayResult) {
	s.t.Helper()
	if got, err := s.inspector().Replay(s.within(), flusher.Filter{}, flusher.ReplayOptions{}); err != nil || got != want {
		s.t.Errorf("Replay = %+v, %v; want %+v", got, err, want)
	}
}

// wantOutcome checks the outcome of an "@id", where "" means that none is recorded.
func (s *shop) wantOutcome(queue, id, want string) {
	s.t.Helper()
	got, err := s.inspector().Outcome(s.within(), queue, id)
	if err != nil && !errors.Is(err, flusher.ErrNoOutcome) || got.Status != want || (got.Reason != "") != (want == "dead") {
		s.t.Errorf("Outcome(%q) = %+v, %v; want %q", id, got, err, want)
	}
}

func (s *shop) pushLetters(queue string, letters []letter) {
	s.t.Helper()
	for _, l := range letters {
		s.Push(queue, l.Entry)
	}
}

// begin starts a transaction of the application's.
func (s *shop) begin() *sql.Tx {
	s.t.Helper()
	tx, err := s.BeginTx(s.t.Context(), nil)
	s.Must(err)
	return tx
}

func (s *shop) exec(tx *sql.Tx, statement string) {
	s.t.Helper()
	_, err := tx.ExecContext(s.within(), statement)
	s.Must(err)
}

// waitBlocked waits until a statement on the shop's database is stuck, and returns its session.
func (s *shop) waitBlocked() (session int64) {
	s.t.Helper()
	// innodb_trx would tell more, but is never refreshed while it is being polled.
	const stuck = `SELECT MAX(id) FROM information_schema.processlist
		WHERE db = DATABASE() AND id <> CONNECTION_ID() AND info IS NOT NULL AND info NOT LIKE '%headpond%'`
	var since time.Time
	testenv.Eventually(s.t, "a statement to be blocked", func() bool {
		if now := s.Int(stuck); now != session {
			session, since = now, time.Now()
		}
		return session != 0 && time.Since(since) > 200*time.Millisecond
	})
	return session
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
