package flusher_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/headpond/headpond/flusher"
	"github.com/headpond/headpond/internal/testenv"
)

// Batching, coalescing and parallel writing must never show in the result. For a longer
// search on a new seed:
//
//	go test ./flusher -run OneAtATime -rapid.checks 5000 -rapid.seed 0 -timeout 1h
func TestResultIsThatOfOneAtATime(t *testing.T) {
	t.Parallel()
	s, plain := newShop(t), testenv.Database(t)
	s.config.Tables = []string{"parents", "children"}
	s.Must(s.inspector().Migrate(t.Context()))

	rapid.Check(t, func(rt *rapid.T) {
		w := drawWorld(rt)
		s.config.Settings = flusher.Settings{
			BatchSize: pick(rt, "batch size", 1000, 20, 7, 3, 1),
			Writers:   rapid.IntRange(1, 4).Draw(rt, "writers"),
		}
		changes := rapid.SliceOfN(w.changes(), pick(rt, "least", 1, 20, 60), 100).Draw(rt, "entries")

		for _, statement := range w.setup() {
			s.MustExec(statement)
			plain.MustExec(statement)
		}
		s.MustExec("DELETE FROM headpond_dead")
		s.MustExec("DELETE FROM headpond_receipts")
		s.Must(s.Redis.FlushAll(t.Context()).Err())

		o := oracle{db: plain.DB, seen: map[int]bool{}, counts: map[verdict]int64{}, mostDead: pick(rt, "most dead", 0, 1, 4, 100)}
		var entries []string
		for _, c := range changes {
			switch err := o.apply(t.Context(), c); {
			case errors.Is(err, errLeaveOut):
			case err != nil:
				rt.Fatalf("oracle: %v", err)
			default:
				entries = append(entries, c.GoString())
			}
		}
		s.Push("parents", entries...)
		if err := s.newFlusher().Drain(s.within()); err != nil {
			rt.Fatal(err)
		}

		compare := func(what string, got, want []string) {
			if !slices.Equal(got, want) {
				rt.Fatalf("%s:\n%s\none at a time:\n%s\nafter:\n%s\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"),
					strings.Join(w.setup(), ";\n"), strings.Join(entries, "\n"))
			}
		}
		compare("dead letters", s.Rows("SELECT entry FROM headpond_dead ORDER BY id"), o.dead)
		for _, table := range []string{"parents", "children", "trail"} {
			query := "SELECT * FROM " + table + " ORDER BY 1, 2"
			compare(table, s.Rows(query), plain.Rows(query))
		}
		state := s.State("parents")
		compare("applied and skipped",
			[]string{fmt.Sprint(state.Applied, state.Skipped)}, []string{fmt.Sprint(o.counts[applied], o.counts[skipped])})
	})
}
