package plan

import (
	"slices"

	"github.com/headpond/headpond/internal/entry"
	"github.com/headpond/headpond/schema"
)

// lookBack bounds how many steps a write may move ahead of.
const lookBack = 32

// kind sorts writes by what they can affect and depend on.
type kind uint8

const (
	inserting kind = iota
	updating       // an update that the server cannot refuse and that no other row feels
	checking       // an update that the server may refuse, as for a foreign key or a CHECK
	rekeying       // an update that can clash with other rows, or cascade to them
	deleting
)

// write is one row's write, on its way to a step.
type write struct {
	table    *schema.Table
	kind     kind
	key      *schema.Key
	keyCells entry.Cells
	cells    entry.Cells
	// row is nil for an insert that the model does not follow.
	row *row
	// replaces is the deleted row whose key an insert takes.
	replaces *row
}

// step is writes of one kind to one table, which can share statements.
type step struct {
	table *schema.Table
	kind  kind

	inserts []entry.Cells
	// given marks the columns that any insert gives. The others get their defaults as
	// values, so that optional columns do not split a statement.
	given []bool
	// fixed counts those of them that have no such default, and that all inserts must give.
	fixed int

	key     *schema.Key
	changes []*change
	// unread reports that only the count of rows found will tell whether they exist.
	unread bool
}

// change is an update, or with no cells a delete.
type change struct{ key, cells entry.Cells }

// place adds a write to the nearest step that can take it, or else to a new one.
func (w *Wave) place(wr *write) {
	after := 0
	if wr.replaces != nil {
		after = wr.replaces.after
	} else if wr.row != nil {
		after = wr.row.after
	}
	if wr.kind == updating && wr.row.open != nil {
		wr.row.open.fold(wr.cells)
		wr.row.keepOpen(wr.table, wr.row.open)
		w.Folded++
		return
	}
	at := len(w.steps)
	for i := at - 1; i >= max(after, len(w.steps)-lookBack); i-- {
		if w.steps[i].takes(wr) {
			at = i
			break
		}
		if !w.steps[i].yieldsTo(wr) {
			break
		}
	}
	if at == len(w.steps) {
		w.steps = append(w.steps, &step{table: wr.table, kind: wr.kind, key: wr.key, unread: wr.kind != inserting && w.table(wr.table).unread})
	}
	if len(w.steps) == 1 && w.steps[0].inserts == nil && wr.kind == inserting {
		w.steps[0].inserts = make([]entry.Cells, 0, cap(w.Verdicts))
	}
	c := w.steps[at].add(wr)
	if wr.row != nil {
		wr.row.after = at + 1
		wr.row.keepOpen(wr.table, c)
	}
}

// keepOpen lets later updates fold into c, unless each must be seen: by a trigger, or by
// an ON UPDATE column that c sets and they would reset.
func (r *row) keepOpen(t *schema.Table, c *change) {
	r.open = nil
	if c != nil && !t.Triggers && !slices.ContainsFunc(c.cells, func(cell entry.Cell) bool { return cell.Column.Volatile }) {
		r.open = c
	}
}

func (c *change) fold(cells entry.Cells) {
	for _, cell := range cells {
		if i := slices.IndexFunc(c.cells, func(old entry.Cell) bool { return old.Column == cell.Column }); i >= 0 {
			c.cells[i] = cell
		} else {
			c.cells = append(c.cells, cell)
		}
	}
}

func (s *step) takes(wr *write) bool {
	if s.table != wr.table || s.kind != wr.kind || s.key != wr.key {
		return false
	}
	if s.kind != inserting {
		return true
	}
	fixed := 0
	for i := range wr.cells {
		if c := wr.cells[i].Column; c.Default.Kind == schema.Absent {
			if !s.given[c.Index] {
				return false
			}
			fixed++
		}
	}
	return fixed == s.fixed
}

func (s *step) add(wr *write) *change {
	if s.kind != inserting {
		c := &change{key: wr.keyCells, cells: wr.cells}
		s.changes = append(s.changes, c)
		return c
	}
	if s.given == nil {
		s.given = make([]bool, len(s.table.Columns))
	}
	for i := range wr.cells {
		if c := wr.cells[i].Column; !s.given[c.Index] {
			s.given[c.Index] = true
			if c.Default.Kind == schema.Absent {
				s.fixed++
			}
		}
	}
	s.inserts = append(s.inserts, wr.cells)
	return nil
}

// yieldsTo reports that a later write to another row may run before the step.
func (s *step) yieldsTo(wr *write) bool {
	switch {
	case s.table.Triggers || wr.table.Triggers:
		return false
	case wr.kind == updating:
		return true
	case wr.kind >= rekeying:
		// It would hide a clash from the step, or cascade to the step's rows.
		return s.kind == updating && (len(s.table.ForeignKeys) == 0 || s.table == wr.table && !s.table.Cyclic)
	case s.kind >= rekeying:
		// It would miss a clash that the step makes, or the loss of its parent.
		return s.kind == deleting && len(wr.table.ForeignKeys) == 0
	default:
		return s.kind != inserting || !slices.ContainsFunc(wr.table.ForeignKeys, func(fk schema.ForeignKey) bool {
			return fk.Parent == s.table.Name
		})
	}
}
