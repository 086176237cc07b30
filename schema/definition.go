package schema

import "slices"

// definition reads keys and constraints out of SHOW CREATE TABLE into a table
// that has its columns. information_schema will not do: MariaDB hides CHECKs
// there from an account with table-level grants, and MySQL garbles their text.
type definition struct {
	*Table
	server server
	// sources are the columns that each generated column is computed from.
	sources map[*Column][]*Column
	// indexed are the columns of indexes that are not unique.
	indexed []*Column
}

// read takes the items between the statement's parentheses, columns first, and
// the options that follow them.
func (d *definition) read(items []tokens, options tokens) {
	for i, item := range items {
		if i < len(d.Columns) {
			d.readColumn(d.Columns[i], item[1:])
			continue
		}
		var name string
		if item.at(0).is("CONSTRAINT") && len(item) > 2 {
			name, item = item[1].text, item[2:]
		}
		inner, after := item.cutGroup()
		switch first := item.at(0); {
		case first.is("PRIMARY"):
			d.readKey("PRIMARY", inner)
		case first.is("UNIQUE"):
			d.readKey(item.at(2).text, inner)
		case first.is("FOREIGN"):
			d.readForeignKey(name, inner, after)
		case first.is("CHECK"):
			if !after.has("ENFORCED") { // printed only after NOT
				d.readCheck(name, inner)
			}
		case first.is("PERIOD"): // a key WITHOUT OVERLAPS names the period, not its columns
			for _, c := range d.mentioned(inner) {
				c.Identifying = true
			}
		default:
			d.readIndex(inner)
		}
	}
	if _, partitioning, ok := options.cut("PARTITION"); ok {
		guard(d.mentioned(partitioning))
	}
}

func (d *definition) readColumn(c *Column, attributes tokens) {
	if _, after, ok := attributes.cut("AS"); ok && c.Generated {
		d.sources[c] = d.mentioned(after.at(0).inner)
		guard(d.sources[c])
	}
	if _, after, ok := attributes.cut("CHECK"); ok {
		d.readCheck(c.Name, after.at(0).inner)
	}
}

func (d *definition) readKey(name string, parts tokens) {
	key, plain := &Key{Name: name}, true
	for _, part := range parts.list() {
		for _, c := range d.partColumns(part) {
			c.Identifying = true
		}
		c := d.Column(part.at(0).text)
		if c == nil || c.Generated || part.at(1).kind == groupToken {
			plain = false
			continue
		}
		key.Columns = append(key.Columns, c.Index)
	}
	switch {
	case !plain:
		d.OtherKeys = true
	case name == "PRIMARY":
		d.Keys = slices.Insert(d.Keys, 0, key)
	default:
		d.Keys = append(d.Keys, key)
	}
}

func (d *definition) readIndex(parts tokens) {
	for _, part := range parts.list() {
		if part.at(0).kind == groupToken {
			guard(d.partColumns(part))
		} else {
			d.indexed = append(d.indexed, d.partColumns(part)...)
		}
	}
}

// partColumns returns the column of an index part, or those of its expression.
func (d *definition) partColumns(part tokens) []*Column {
	return d.mentioned(part[:min(1, len(part))])
}

func (d *definition) readForeignKey(name string, columns, after tokens) {
	guard(d.mentioned(columns))
	key := ForeignKey{Name: name}
	// After REFERENCES, a database is named only if it is another one.
	if !after.at(2).is(".") {
		key.Parent = after.at(1).text
	}
	d.ForeignKeys = append(d.ForeignKeys, key)
}

func (d *definition) readCheck(name string, condition tokens) {
	if bounds := d.parseBounds(condition); bounds != nil {
		for _, b := range bounds {
			b.Name = name
			d.Bounds = append(d.Bounds, b)
		}
		return
	}
	guard(d.mentioned(condition))
	// MariaDB's JSON is another name for LONGTEXT CHECK (json_valid(c)).
	if call := condition.unwrap(); d.server.mariaDB && len(call) == 2 && call[0].is("json_valid") && len(call[1].inner) == 1 {
		if c := d.Column(call[1].inner[0].text); c != nil && c.Type == Text && c.details.Length > mediumTextBytes {
			c.Type = JSON
		}
	}
}

const mediumTextBytes = 1<<24 - 1

// mentioned returns the columns that an expression names. A function is told
// from a column of the same name by its parentheses.
func (d *definition) mentioned(expression tokens) []*Column {
	var columns []*Column
	for i, tok := range expression {
		switch {
		case tok.kind == groupToken:
			columns = append(columns, d.mentioned(tok.inner)...)
		case tok.kind == nameToken, tok.kind == wordToken && expression.at(i+1).kind != groupToken:
			if c := d.Column(tok.text); c != nil {
				columns = append(columns, c)
			}
		}
	}
	return columns
}

func guard(columns []*Column) {
	for _, c := range columns {
		c.Guarded = true
	}
}

// spreadIdentity passes Identifying from generated columns to their sources,
// and guards every column that has it.
func (d *definition) spreadIdentity() {
	var spread func(c *Column)
	spread = func(c *Column) {
		c.Identifying, c.Guarded = true, true
		for _, source := range d.sources[c] {
			if !source.Identifying {
				spread(source)
			}
		}
	}
	for _, c := range d.Columns {
		if c.Identifying {
			spread(c)
		}
	}
}
