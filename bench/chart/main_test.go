package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

const output = `goos: linux
BenchmarkDrain/raw-2 1 5000 direct-rows/s 100000 ceiling-rows/s 90000 rows/s 0.9 x-ceiling
BenchmarkDrain/raw-2 1 5000 direct-rows/s 100000 ceiling-rows/s 10000 rows/s 0.1 x-ceiling
BenchmarkDrain/raw-2 1 5000 direct-rows/s 100000 ceiling-rows/s 75000 rows/s 0.7 x-ceiling
BenchmarkSweep/batch=1-2 1 900000 rows/s
PASS
`

func TestBarsAreMediansToScale(t *testing.T) {
	var svg strings.Builder
	if err := draw(&svg, strings.NewReader(output), "^Drain", "A <b> & c"); err != nil {
		t.Fatal(err)
	}
	var got struct {
		Title string   `xml:"title"`
		Texts []string `xml:"g>text"`
		Bars  []struct {
			Width int `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	if err := xml.Unmarshal([]byte(svg.String()), &got); err != nil {
		t.Fatal(err)
	}
	texts := []string{"Drain/raw", "75,000 Headpond", "100,000 ceiling", "5,000 direct"}
	if got.Title != "A <b> & c" || !slices.Equal(got.Texts, texts) || len(got.Bars) != 3 ||
		got.Bars[0].Width != 300 || got.Bars[1].Width != 400 || got.Bars[2].Width != 20 {
		t.Errorf("got %+v", got)
	}
}

func TestInputWithoutRatesIsRefused(t *testing.T) {
	if err := draw(new(strings.Builder), strings.NewReader("FAIL\n"), ".", ""); err == nil {
		t.Error("got a chart of nothing")
	}
}
