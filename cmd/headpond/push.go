package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/headpond/headpond/buffer"
)

func (a *app) pushCommand() *cobra.Command {
	var (
		p          pusher
		durability durabilityFlags
		maxDepth   int
	)
	cmd := &cobra.Command{
		Use:   "push TABLE [FILE]",
		Short: "Queue entries from a file or standard input",
		Long: `Push queues JSON Lines, or a JSON array, from a file or from standard input.

A file is checked whole before any of it is queued, so a bad line queues nothing. A pipe
is queued as it comes, up to a bad line. Push waits while the queue is full.

Each entry that has no "@id" gets one, made of the source's name, its position and its
content, so pushing a source again within the flusher's retention doubles nothing. A file
is named by its content, and a pipe at random unless --source names it.`,
		Example: `  headpond push orders orders.jsonl
  echo '{"id": 7, "amount": "19.90"}' | headpond push orders
  zcat orders.jsonl.gz | headpond push orders --source export-2026-11-27`,
		Args: arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.servers(usesRedis)
			if err != nil {
				return err
			}
			file, err := openInput(append(args, "-")[1])
			if err != nil {
				return err
			}
			defer file.Close()
			p.queue = args[0]
			p.buffer = buffer.New(s.redis, append(durability.options(),
				buffer.WithPrefix(a.prefix), buffer.WithWaitWhenFull(), buffer.WithEntryLimits(0, maxDepth))...)
			defer p.buffer.Close()
			return p.run(cmd.Context(), file)
		},
	}
	fs := a.flags(cmd, usesRedis)
	fs.StringVar(&p.source, "source", "", "the `name` under which a repeat of the input is recognised; a new name queues it anew")
	addEntryFlags(fs, &p.maxBytes, &maxDepth)
	durability.add(fs)
	return cmd
}

func (p *pusher) run(ctx context.Context, file *os.File) error {
	total := -1
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		var content string
		if total, content, err = p.checkFile(ctx, file); err != nil {
			fmt.Println("Nothing was queued.")
			return err
		}
		p.source = cmp.Or(p.source, content)
	}
	p.source = cmp.Or(p.source, rand.Text()[:sourceLength])

	err := p.pushAll(ctx, file, total)
	switch {
	case err == nil:
		fmt.Printf("Queued %s on %s.\n", count(p.last.number, "entry"), printable(p.queue))
		if total > 0 {
			fmt.Printf("A repeat of this input, known as --source %s, takes effect only once.\n", printable(p.source))
		}
		return nil
	case p.last.number > 0:
		fmt.Printf("Queued the first %s, up to the one on line %d.\n", count(p.last.number, "entry"), p.last.line)
	}
	switch {
	case errors.Is(err, buffer.ErrOutcomeUnknown):
		fmt.Printf("The next %s may or may not be queued. No later one is.\n", count(p.unsure, "entry"))
	case p.last.number > 0:
		fmt.Println("No later one is queued.")
	default:
		fmt.Println("Nothing was queued.")
		return err
	}
	fmt.Printf("To finish without doubling any, push the whole input again with --source %s\n", printable(p.source))
	return err
}

// checkFile checks every entry, returns their number and a name for their content, and
// goes back to where the file was.
func (p *pusher) checkFile(ctx context.Context, file *os.File) (total int, name string, err error) {
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, "", err
	}
	if total, name, err = p.checkAll(ctx, file); err == nil {
		_, err = file.Seek(start, io.SeekStart)
	}
	return total, name, err
}
