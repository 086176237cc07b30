// Chart draws the rates in the output of "go test -bench . ./bench" as an SVG bar chart.
//
//	go run ./bench/chart -match '^Drain' -title 'Rows a second' < bench.txt > bench.svg
package main

import (
	"cmp"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/dustin/go-humanize"
	"golang.org/x/perf/benchfmt"
)

//go:embed chart.svg.tmpl
var layout string

const (
	rate = "rows/s"

	top, barHeight, groupGap = 48, 20, 12
	longestBar               = 400
)

// A group is one benchmark: Headpond's bar, then those of its baselines.
type group struct {
	Name string
	Bars []*bar
}

type bar struct {
	// Baseline is empty for Headpond.
	Baseline string
	Label    string
	Y, Width int

	rates []float64
}

func (b *bar) median() float64 {
	slices.Sort(b.rates)
	return (b.rates[(len(b.rates)-1)/2] + b.rates[len(b.rates)/2]) / 2
}

func main() {
	match := flag.String("match", "^(Drain|Enqueue)", "draw the benchmarks whose names match this `regexp`")
	title := flag.String("title", "Rows a second: Headpond and its baselines", "the chart's heading")
	flag.Parse()
	if err := draw(os.Stdout, os.Stdin, *match, *title); err != nil {
		fmt.Fprintln(os.Stderr, "chart:", err)
		os.Exit(1)
	}
}

func draw(w io.Writer, r io.Reader, match, title string) error {
	names, err := regexp.Compile(match)
	if err != nil {
		return err
	}
	groups, err := read(r, names)
	if err != nil {
		return err
	}
	var fastest float64
	for _, g := range groups {
		for _, b := range g.Bars {
			fastest = max(fastest, b.median())
		}
	}
	if fastest == 0 {
		return errors.New("the input has no matching benchmark that reports " + rate)
	}
	y := top
	for _, g := range groups {
		slices.SortStableFunc(g.Bars[1:], func(a, b *bar) int { return cmp.Compare(b.median(), a.median()) })
		for _, b := range g.Bars {
			b.Y, b.Width = y, max(1, int(longestBar*b.median()/fastest))
			b.Label = humanize.Comma(int64(b.median())) + " " + cmp.Or(b.Baseline, "Headpond")
			y += barHeight
		}
		y += groupGap
	}
	return template.Must(template.New("chart").Parse(layout)).Execute(w, struct {
		Title  string
		Height int
		Groups []*group
	}{title, y, groups})
}

// read gathers the rates of each benchmark, of which there are several after -count.
func read(r io.Reader, names *regexp.Regexp) ([]*group, error) {
	var groups []*group
	procs := regexp.MustCompile(`-\d+$`)
	results := benchfmt.NewReader(r, "input")
	for results.Scan() {
		result, ok := results.Result().(*benchfmt.Result)
		if !ok || !names.Match(result.Name) {
			continue
		}
		if _, ok := result.Value(rate); !ok {
			continue
		}
		name := procs.ReplaceAllString(result.Name.String(), "")
		if !slices.ContainsFunc(groups, func(g *group) bool { return g.Name == name }) {
			groups = append(groups, &group{Name: name, Bars: []*bar{{}}})
		}
		g := groups[slices.IndexFunc(groups, func(g *group) bool { return g.Name == name })]
		for _, v := range result.Values {
			if baseline, ok := strings.CutSuffix(v.Unit, rate); ok {
				g.add(strings.TrimSuffix(baseline, "-"), v.Value)
			}
		}
	}
	return groups, results.Err()
}

func (g *group) add(baseline string, rate float64) {
	for _, b := range g.Bars {
		if b.Baseline == baseline {
			b.rates = append(b.rates, rate)
			return
		}
	}
	g.Bars = append(g.Bars, &bar{Baseline: baseline, rates: []float64{rate}})
}
