package manual

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/basalt-db/basalt/internal/syntax"
)

// page is what the tests need of a Markdown file. docs/contributing.md says what the tags of its blocks mean.
type page struct {
	path    string
	blocks  []block
	links   []string
	anchors []string
}

type block struct {
	tag, text string
	line      int
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func readPages(t *testing.T) (pages []*page) {
	paths, err := filepath.Glob(root + "/docs/*.md")
	check(t, err)
	for _, path := range append(paths, root+"/README.md", root+"/CHANGELOG.md") {
		source, err := os.ReadFile(path)
		check(t, err)
		p := &page{path: path}
		tree := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
		check(t, ast.Walk(tree, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
			if entering {
				p.add(n, source)
			}
			return ast.WalkContinue, nil
		}))
		pages = append(pages, p)
	}
	return pages
}

func (p *page) add(n ast.Node, source []byte) {
	switch n := n.(type) {
	case *ast.Link:
		p.links = append(p.links, string(n.Destination))
	case *ast.Image:
		p.links = append(p.links, string(n.Destination))
	case *ast.Heading:
		title := strings.ToLower(string(n.Lines().Value(source)))
		p.anchors = append(p.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-"))
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		b := block{text: string(n.Lines().Value(source)), line: strings.Count(string(source[:n.Lines().At(0).Start]), "\n")}
		if fenced, ok := n.(*ast.FencedCodeBlock); ok && fenced.Info != nil {
			b.tag = string(fenced.Info.Value(source))
		}
		p.blocks = append(p.blocks, b)
	}
}

func TestLinks(t *testing.T) {
	pages, inReadme := readPages(t), map[string]bool{}
	for _, p := range pages {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(p.path), cmp.Or(file, filepath.Base(p.path)))
			inReadme[target] = inReadme[target] || filepath.Base(p.path) == "README.md"
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is missing", p.path, link)
			} else if anchor != "" && !slices.ContainsFunc(pages, func(q *page) bool { return q.path == target && slices.Contains(q.anchors, anchor) }) {
				t.Errorf("%s links to %s, which is no heading", p.path, link)
			}
		}
	}
	for _, p := range pages {
		if filepath.Base(filepath.Dir(p.path)) == "docs" && !inReadme[p.path] {
			t.Errorf("the README does not link to %s", p.path)
		}
	}
}

var (
	commandLine = regexp.MustCompile(`(?m)(?:^|[ /(])basalt ([a-z]+)((?:\\\n|[^\n|#])*)`)
	flagName    = regexp.MustCompile(` (--[a-z-]+)`)
)

// TestUnrunBlocks checks what it can of the examples that need more than one server.
func TestUnrunBlocks(t *testing.T) {
	helps := map[string]string{}
	help := func(command string) string {
		if helps[command] == "" {
			out, _ := exec.Command("basalt", command, "--help").Output() // An unknown command has none.
			helps[command] = string(out)
		}
		return helps[command]
	}
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			var err error
			switch b.tag {
			case "sql parse":
				for _, statement := range syntax.Statements(b.text) {
					_, bad := syntax.Parse(statement)
					err = errors.Join(err, bad)
				}
			case "json":
				for in := json.NewDecoder(strings.NewReader(b.text)); err == nil; {
					err = in.Decode(new(any))
				}
			case "sh norun", "":
				for _, m := range commandLine.FindAllStringSubmatch(b.text, -1) {
					for _, flag := range flagName.FindAllStringSubmatch(m[2], -1) {
						if !regexp.MustCompile(` ` + flag[1] + `[\s=]`).MatchString(help(m[1])) {
							err = fmt.Errorf("basalt %s has no flag %s", m[1], flag[1])
						}
					}
				}
			case "sql", "sh", "output", "sql syntax":
			default:
				if strings.HasPrefix(b.tag, "sql") || strings.Contains(b.tag, "sh") {
					err = fmt.Errorf("the tag %q is unknown, so the block would not be tested", b.tag)
				}
			}
			if err != nil && !errors.Is(err, io.EOF) {
				t.Errorf("%s:%d: %v", p.path, b.line, err)
			}
		}
	}
}

var (
	// An example that runs may call only its own server.
	callsOut  = regexp.MustCompile(`(?i)://|CREATE SOURCE|\bgo (run|test)\b`)
	ownServer = strings.NewReplacer("http://127.0.0.1:8480", "")
	param     = regexp.MustCompile(`(?m)^-- param (.*)`)
	timing    = regexp.MustCompile(`[0-9.]+ m?s\b`)
)

// script joins a page's examples, each after a line that marks it.
func (p *page) script(t *testing.T) string {
	given, _ := os.ReadFile("testdata/" + strings.TrimSuffix(filepath.Base(p.path), ".md") + ".sql") // Not all need one.
	sql := "basalt sql"
	for _, m := range param.FindAllStringSubmatch(string(given), -1) {
		sql += " --param '" + m[1] + "'"
	}
	sql += " <<'END OF SQL'\n%s\nEND OF SQL\n"
	script := ""
	for _, b := range p.blocks {
		if b.tag != "sql" && b.tag != "sh" {
			continue
		} else if found := callsOut.FindString(ownServer.Replace(b.text)); found != "" {
			t.Fatalf("line %d has %q: tag the block \"sql parse\" or \"sh norun\"", b.line, found)
		}
		if script += fmt.Sprintf("printf '\\n=== line %d\\n'\n", b.line); b.tag == "sql" {
			script += fmt.Sprintf(sql, b.text)
		} else {
			script += b.text
		}
	}
	for _, program := range []string{"curl", "psql"} {
		if _, err := exec.LookPath(program); err != nil && strings.Contains(script, program+" ") && os.Getenv("CI") == "" {
			t.Skip(err)
		}
	}
	if !strings.Contains(script, "basalt serve") {
		script = "basalt serve --data data --file-root . >serve.log 2>&1 &\nBASALT_API_KEY=$(basalt key)\n" + fmt.Sprintf(sql, given) + script
	}
	return script
}

// TestExamples runs each page from top to bottom, as a reader would.
func TestExamples(t *testing.T) {
	for _, p := range readPages(t) {
		if !slices.ContainsFunc(p.blocks, func(b block) bool { return b.tag == "sql" || b.tag == "sh" }) {
			continue
		}
		t.Run(filepath.Base(p.path), func(t *testing.T) {
			out := newPlace(t).run(t, "curl() { command curl --fail-with-body \"$@\"; }\n"+p.script(t))
			for line := range strings.Lines(out) {
				if strings.HasPrefix(line, "warning: ") {
					t.Error(line)
				}
			}
			for i, b := range p.blocks {
				if b.tag != "output" {
					continue
				}
				_, got, _ := strings.Cut(out, fmt.Sprintf("=== line %d\n", p.blocks[i-1].line))
				got, _, _ = strings.Cut(got, "\n=== line ")
				if timing.ReplaceAllString(got, "") != timing.ReplaceAllString(b.text, "") {
					t.Errorf("line %d: the output is\n%s", b.line, got)
				}
			}
		})
	}
}
