package schema

import "context"

type tableName struct{ database, table string }

// reference is one column of a foreign key.
type reference struct {
	child, parent tableName
	// column is the parent's.
	column string
}

type references []reference

// readReferences returns the foreign keys, among those that the account can
// see, that start or end in the current database.
func readReferences(ctx context.Context, q Querier, srv server) (references, error) {
	// Ruling out the system's databases keeps MariaDB from opening their tables.
	const query = `SELECT TABLE_SCHEMA, TABLE_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME
		FROM information_schema.KEY_COLUMN_USAGE
		WHERE TABLE_SCHEMA NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')
		AND REFERENCED_TABLE_NAME IS NOT NULL AND DATABASE() IN (TABLE_SCHEMA, REFERENCED_TABLE_SCHEMA)`
	var (
		all references
		r   reference
	)
	fold := func(n tableName) tableName { return tableName{srv.fold(n.database), srv.fold(n.table)} }
	err := eachRow(ctx, q, query, func() { all = append(all, reference{fold(r.child), fold(r.parent), r.column}) },
		&r.child.database, &r.child.table, &r.parent.database, &r.parent.table, &r.column)
	return all, err
}

// leadBackTo reports whether a chain of foreign keys goes from start to start.
func (refs references) leadBackTo(start tableName) bool {
	parents := map[tableName][]tableName{}
	for _, r := range refs {
		parents[r.child] = append(parents[r.child], r.parent)
	}
	for todo := []tableName{start}; len(todo) > 0; todo = todo[1:] {
		for _, parent := range parents[todo[0]] {
			if parent == start {
				return true
			}
			todo = append(todo, parent)
		}
		delete(parents, todo[0])
	}
	return false
}
