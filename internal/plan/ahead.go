package plan

import (
	"maps"
	"slices"

	"github.com/headpond/headpond/internal/entry"
	"github.com/headpond/headpond/schema"
)

// Footprint is what some entries touch, as far as that decides which inserts can run
// ahead of their turn. The zero Footprint is empty.
type Footprint struct {
	// Tables are all that the entries write.
	Tables []*schema.Table

	// keyed are the tables with writes other than inserts, by name.
	keyed map[string]bool
	// triggers and cascades report writes that can reach other tables.
	triggers, cascades bool
}

// Add adds an entry's rows.
func (f *Footprint) Add(rows []entry.Row) {
	for i := range rows {
		r := &rows[i]
		if !slices.Contains(f.Tables, r.Table) {
			f.Tables = append(f.Tables, r.Table)
			f.triggers = f.triggers || r.Table.Triggers
		}
		if r.Op == entry.Insert {
			continue
		}
		if f.keyed == nil {
			f.keyed = map[string]bool{}
		}
		f.keyed[r.Table.Name] = true
		identifying := func(c entry.Cell) bool { return c.Column.Identifying }
		f.cascades = f.cascades || r.Op == entry.Delete ||
			r.Op != entry.Ignore && (slices.ContainsFunc(r.SetCells(), identifying) || slices.ContainsFunc(r.Add, identifying))
	}
}

// Early returns the tables whose inserts can run before the rest of these entries, and
// before uncommitted earlier ones. Those are the tables that nothing but inserts can
// touch or look at, so that only their unique keys tie the inserts to an order, and
// there the server's locks show any conflict.
func (f *Footprint) Early(earlier []*Footprint) []*schema.Table {
	late, cascades := map[string]bool{}, false
	for _, other := range append(slices.Clip(earlier), f) {
		if other.triggers {
			return nil
		}
		maps.Copy(late, other.keyed)
		cascades = cascades || other.cascades
	}
	// A child locks its parent, so it is late if that is.
	for grew := true; grew; {
		grew = false
		for _, t := range f.Tables {
			if !late[t.Name] && slices.ContainsFunc(t.ForeignKeys, func(fk schema.ForeignKey) bool { return cascades || late[fk.Parent] }) {
				late[t.Name], grew = true, true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(f.Tables), func(t *schema.Table) bool { return late[t.Name] })
}

// Split divides an entry's rows into those of the early tables and the rest.
func Split(rows []entry.Row, tables []*schema.Table) (early, late []entry.Row) {
	isEarly := func(r entry.Row) bool { return slices.Contains(tables, r.Table) }
	if n := leading(rows, len(rows), isEarly); !slices.ContainsFunc(rows[n:], isEarly) {
		return rows[:n], rows[n:]
	}
	for _, r := range rows {
		if isEarly(r) {
			early = append(early, r)
		} else {
			late = append(late, r)
		}
	}
	return early, late
}
