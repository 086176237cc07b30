package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/headpond/headpond/flusher"
)

func (a *app) migrateCommand() *cobra.Command {
	var apply bool
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Print or apply the DDL of Headpond's own tables",
		Long: `Migrate prints the SQL that makes the headpond_* tables, or with --apply runs it.
A flusher makes them at its first start if it may. Once they exist, it needs no grant
for DDL. Doing it twice is harmless.`,
		Example: `  headpond migrate > migrations/0042_headpond.sql
  headpond migrate --apply --mysql 'admin:secret@tcp(127.0.0.1:3306)/shop'`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !apply {
				_, err := fmt.Print(flusher.DDL())
				return err
			}
			return a.inspecting(usesMySQL, migrate)(cmd, args)
		},
	}
	a.flags(cmd, usesMySQL).BoolVar(&apply, "apply", false, "run the SQL on --mysql")
	return cmd
}

func migrate(cmd *cobra.Command, inspector *flusher.Inspector, _ []string) error {
	if err := inspector.Migrate(cmd.Context()); err != nil {
		return err
	}
	fmt.Println("The headpond_* tables are up to date.")
	return nil
}
