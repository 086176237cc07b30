package flusher_test

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/headpond/headpond/flusher"
	"github.com/headpond/headpond/internal/e2e/testshop"
	"github.com/headpond/headpond/internal/testenv"
)

func TestPauseActsWithinASecondAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	s := newShop(t, testshop.Events, testshop.Orders)
	f := s.startIdle()
	s.Must(s.inspector().Pause(t.Context(), "events"))
	time.Sleep(time.Second)
	s.Push("events", seqs(2, 100)...)

	// The other queue shows that the flusher has had the time to write.
	for id := 1; id <= 6; id++ {
		if id == 4 {
			f.stop()
			s.start()
		}
		s.Push("orders", each(`{"id":#}`, id, id)...)
		s.WaitSettled("orders")
	}
	s.WantEachOnce(1)
	s.Must(s.inspector().Resume(t.Context(), "events"))
	s.WaitSettled("events")
	s.WantEachOnce(100)
}

func TestLimitCountsRows(t *testing.T) {
	t.Parallel()
	for name, entry := range map[string]string{"single rows": `{"seq":#}`, "groups": `{"@rows":[{"seq":#},{"seq":#},{"seq":#},{"seq":#}]}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, testshop.Events)
			const perSecond = 500
			s.Push("events", each(entry, 1, 20_000)...)
			s.Must(s.inspector().Limit(t.Context(), "events", perSecond))
			start := time.Now()
			s.start()
			testenv.Eventually(t, "2 seconds' worth of rows", func() bool {
				rows := s.Count("events")
				if most := int(perSecond * (time.Since(start).Seconds() + 1)); rows > most {
					t.Fatalf("%d rows after %v, want at most %d", rows, time.Since(start), most)
				}
				return rows >= 2*perSecond
			})

			s.Must(s.inspector().Limit(t.Context(), "events", 0))
			s.WaitSettled("events")
			s.WantCounts("events", 20_000, 0, 0)
		})
	}
}

func TestConnectionsStayUnderTheCap(t *testing.T) {
	t.Parallel()
	s := newShop(t, each("CREATE TABLE t# (id INT PRIMARY KEY)", 1, 8)...)
	s.config.MaxConnections, s.config.BatchSize = 3, 100
	user := s.ownUser()
	for _, table := range s.Tables {
		s.Push(table, append(each(`{"id":#}`, 1, 2000), `{"id":1}`)...)
	}
	s.start()
	var before int
	for _, table := range s.Tables {
		testenv.Eventually(t, table+" to be settled", func() bool {
			// The server takes a moment to notice a closed connection, so one look may be high.
			now := s.sessions(user)
			if min(before, now) > 3 {
				t.Fatalf("%d connections, with a cap of 3", now)
			}
			before = now
			return s.State(table).Backlog() == 0
		})
		s.WantCounts(table, 2000, 0, 1)
	}
}

// Not parallel: the goroutines of other tests would look like leaks.
func TestStoppedFlusherLeavesNothingRunning(t *testing.T) {
	s, m := newShop(t, testshop.Events, testshop.Orders), new(mailer)
	s.serveMail(flusher.Handler{Handle: m.handle})
	s.config.Shards = 2
	user := s.ownUser()
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	s.drain()
	f := s.startIdle()
	s.Push("mail", each("#", 1, 500)...)
	s.Push("events", seqs(2, 50_000)...)
	s.MustExec("REVOKE INSERT ON orders FROM " + user)
	s.Push("orders", `{"id":1}`)
	s.WaitHeld("orders", "INSERT")
	f.stop()
	testenv.Eventually(t, "its connections to close", func() bool { return s.sessions(user) == 0 })
}
