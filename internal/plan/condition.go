package plan

import (
	"fmt"
	"strconv"

	"github.com/headpond/headpond/internal/entry"
	"github.com/headpond/headpond/schema"
)

// passes reports whether a stored row meets an entry's "@if" and "@newer".
func (p *Planner) passes(r *entry.Row, stored []schema.Value) (bool, error) {
	for _, cell := range r.If {
		if order, err := p.compare(r.Table, cell.Column, cell.Value, stored[cell.Column.Index]); order != 0 || err != nil {
			return false, err
		}
	}
	if r.Newer == nil {
		return true, nil
	}
	order, err := p.compare(r.Table, r.Newer, r.Cells.Get(r.Newer.Index), stored[r.Newer.Index])
	return order > 0 && err == nil, err
}

// comparison is a question that only the server can answer.
type comparison struct{ collation, given, stored string }

// compare orders a given value against a stored one. NULL is below everything.
func (p *Planner) compare(t *schema.Table, c *schema.Column, given, stored schema.Value) (int, error) {
	switch {
	case stored.Kind == schema.Absent:
		return 0, errUndecided
	case given == stored:
		return 0, nil
	case stored.Kind == schema.Null:
		return 1, nil
	case given.Kind == schema.Null:
		return -1, nil
	case c.Type != schema.Text:
		return c.Compare(given, stored), nil
	}
	question := comparison{c.Collation, given.Text, stored.Text}
	order, known := p.orders[question]
	if known {
		return order, nil
	}
	side := fmt.Sprintf("CONVERT(? USING %s) COLLATE %s", schema.Quote(c.Charset), schema.Quote(c.Collation))
	statement := Statement{Table: t, SQL: "SELECT STRCMP(" + side + ", " + side + ")", Args: []schema.Value{given, stored}}
	err := p.Read(statement, func(columns [][]byte) {
		order, _ = strconv.Atoi(string(columns[0])) // -1, 0 or 1
	})
	if err != nil {
		return 0, err
	}
	if p.orders == nil {
		p.orders = map[comparison]int{}
	}
	p.orders[question] = order
	return order, nil
}
