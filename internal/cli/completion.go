package cli

import (
	"embed"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeWords is the hidden command by which the scripts ask what may come next.
const completeWords = "__complete"

//go:embed completions
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run() error {
	script, err := completionScripts.ReadFile("completions/basalt." + c.Shell)
	if err == nil {
		_, err = os.Stdout.Write(script)
	}
	return err
}

// completeArguments returns a line for each way to finish the last of the words, with any help after a tab.
func completeArguments(command *kong.Node, words []string) string {
	if len(words) == 0 {
		return ""
	}
	partial, words := words[len(words)-1], words[:len(words)-1]
	previous := ""
	for _, word := range words {
		if i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			command = command.Children[i]
		}
		if word != "=" { // Bash makes a word of it.
			previous = word
		}
	}
	head := ""
	if flag, value, ok := strings.Cut(partial, "="); ok && flag != "" {
		previous, head, partial = flag, flag+"=", value
	} else if partial == "=" {
		partial = ""
	}

	var lines strings.Builder
	offer := func(word, help string) {
		if word != "" && strings.HasPrefix(word, partial) {
			help, _, _ = strings.Cut(help, ". ")
			lines.WriteString(strings.TrimRight(head+word+"\t"+help, "\t.") + "\n")
		}
	}
	flags, values := slices.Concat(command.AllFlags(true)...), command.Positional
	if i := slices.IndexFunc(flags, func(f *kong.Flag) bool { return "--"+f.Name == previous && !f.IsBool() }); i >= 0 {
		values = []*kong.Value{flags[i].Value}
	} else if strings.HasPrefix(partial, "-") {
		for _, flag := range flags {
			offer("--"+flag.Name, flag.Help)
		}
	}
	for _, value := range values {
		for _, word := range value.EnumSlice() {
			offer(word, "")
		}
	}
	for _, child := range command.Children {
		if !child.Hidden {
			offer(child.Name, child.Help)
		}
	}
	return lines.String()
}
