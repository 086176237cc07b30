// Package schema reads a table's columns and keys from MySQL or MariaDB, and
// checks and converts values for those columns without the server.
//
// [Load] describes a [Table], and [Version] tells cheaply whether it has
// changed since. A Table survives encoding/json, so a program with no database
// connection can check values too.
//
// [Column.Convert] turns a given [Value] into the stored value, or says why it
// does not fit. The result is what a single-row INSERT in strict mode would
// store, in one spelling. [Value.Arg] sends it to the server, and
// [Column.ReadSQL] with [Column.FromSQL] reads it back. Those three expect a
// session with SET NAMES utf8mb4, sql_mode STRICT_ALL_TABLES and a time_zone of
// [Clock].Offset.
//
// The package uses database/sql only and links no driver.
package schema
