package main

import (
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/headpond/headpond/flusher"
)

func (a *app) deadShowCommand() *cobra.Command {
	var asJSON, raw bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show one dead letter with the whole of its entry",
		Example: `  headpond dead show 17
  headpond dead show 17 --raw > entry.json`,
		Args: arguments(1, 1),
		RunE: a.inspecting(usesMySQL, func(cmd *cobra.Command, inspector *flusher.Inspector, ids []string) error {
			filter, err := new(selection).with(ids)
			if err != nil {
				return err
			}
			letter, err := inspector.DeadLetter(cmd.Context(), filter.IDs[0])
			switch {
			case err != nil:
			case asJSON:
				err = printJSON(letterJSON(letter), "  ")
			case raw && isTerminal(os.Stdout):
				_, err = os.Stdout.WriteString(printable(letter.Entry) + "\n")
			case raw:
				_, err = os.Stdout.WriteString(letter.Entry)
			default:
				err = showLetter(letter)
			}
			return err
		}),
	}
	fs := a.flags(cmd, usesRedis|usesMySQL)
	fs.BoolVar(&asJSON, "json", false, "print JSON")
	fs.BoolVar(&raw, "raw", false, "print only the entry: its exact bytes, unless the output is a terminal")
	return cmd
}

func showLetter(l flusher.DeadLetter) error {
	t := newTable(os.Stdout)
	t.row("ID:", strconv.FormatInt(l.ID, 10))
	t.row("Queue:", l.Queue)
	t.row("Time:", l.CreatedAt.Format(time.DateTime+" MST"))
	if l.EntryID != "" {
		t.row("@id:", l.EntryID)
	}
	t.row("Reason:", l.Reason)
	t.row("Size:", count(l.Size, "byte"))
	t.row("Entry:", l.Entry)
	return t.Flush()
}
