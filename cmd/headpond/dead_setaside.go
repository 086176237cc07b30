package main

import (
	"github.com/spf13/cobra"

	"github.com/headpond/headpond/flusher"
)

func (a *app) deadSetAsideCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set-aside QUEUE",
		Short: "Make the entry that holds a queue a dead letter",
		Long: `An error that is not known to be an entry's fault holds its queue. If one entry causes it
all the same, set-aside has the running flusher make that entry a dead letter and go on.`,
		Example: "  headpond dead set-aside orders",
		Args:    arguments(1, 1),
		RunE: a.inspecting(usesRedis, func(cmd *cobra.Command, inspector *flusher.Inspector, names []string) error {
			return eachQueue(names, "an entry was set aside", func(name string) error { return inspector.SetAside(cmd.Context(), name) })
		}),
	}
	a.flags(cmd, usesRedis)
	return cmd
}
