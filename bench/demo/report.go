package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

func count(n int64) string { return fmt.Sprintf("%9s", humanize.Comma(n)) }

// progress is a line that is redrawn on a terminal, and printed once a second elsewhere.
type progress struct {
	start      time.Time
	describe   func() string
	erase, end string

	done    chan struct{}
	drawing sync.WaitGroup
}

func showProgress(describe func() string) *progress {
	p := &progress{start: time.Now(), describe: describe, end: "\n", done: make(chan struct{})}
	interval := time.Second
	if term.IsTerminal(int(os.Stdout.Fd())) {
		p.erase, p.end, interval = "\r\033[K", "", 100*time.Millisecond
	}
	p.drawing.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				p.print(describe(), p.end)
			case <-p.done:
				return
			}
		}
	})
	return p
}

func (p *progress) print(text, end string) {
	fmt.Printf("%s%6.1fs  %s%s", p.erase, time.Since(p.start).Seconds(), text, end)
}

func (p *progress) say(text string) { p.print(text, "\n") }

func (p *progress) stop() {
	close(p.done)
	p.drawing.Wait()
	p.say(p.describe())
}

func printComparison(direct, buffered *sale, settled time.Duration) {
	const row = "%-32s %14s %10s\n"
	rates := func(name string, a, b int64) { fmt.Printf(row, name, count(a), count(b)) }
	waits := func(name string, percentile int) {
		ms := func(s *sale) string { return fmt.Sprintf("%.1f ms", s.wait(percentile).Seconds()*1000) }
		fmt.Printf(row, name, ms(direct), ms(buffered))
	}
	fmt.Printf("\n"+row, "", "direct INSERTs", "Headpond")
	rates("orders accepted a second", direct.rate(direct.took), buffered.rate(buffered.took))
	rates("orders stored a second", direct.rate(direct.took), buffered.rate(settled))
	waits("a shopper waits, median", 50)
	waits("a shopper waits, 99th percentile", 99)
	fmt.Println("Headpond's stored rate counts the time without a flusher. All programs share this machine.")
}

// audit checks the table against the shoppers' own record.
func (s *shop) audit(ctx context.Context, sold *sale) error {
	var rows, distinct, cents, dead int64
	err := s.db.QueryRowContext(ctx, `SELECT COUNT(*), COUNT(DISTINCT order_no), CAST(COALESCE(SUM(amount), 0) * 100 AS SIGNED),
		(SELECT COUNT(*) FROM headpond_dead) FROM orders`).Scan(&rows, &distinct, &cents, &dead)
	if err != nil {
		return fmt.Errorf("audit: %w", err)
	}
	const row = "%-32s %14s %14s\n"
	money := func(cents int64) string { return fmt.Sprintf("%s.%02d", humanize.Comma(cents/100), cents%100) }
	fmt.Printf("\n"+row, "", "accepted", "in MySQL")
	fmt.Printf(row, "orders", count(sold.accepted.Load()), count(rows))
	fmt.Printf(row, "sum of amounts", money(sold.cents.Load()), money(cents))
	fmt.Printf(row, "written twice", "", count(rows-distinct))
	fmt.Printf(row, "dead letters", "", count(dead))
	if rows != sold.accepted.Load() || cents != sold.cents.Load() || distinct != rows || dead != 0 {
		return errors.New("FAILED: MySQL differs from what was accepted")
	}
	fmt.Println("OK: every accepted order is in MySQL exactly once.")
	return nil
}
