package expr

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/basalt-db/basalt/internal/value"
)

// spellings holds the operators that are not written as calls; each _ is an argument.
var spellings = map[string]string{
	"neg": "-_", "not": "NOT _", "is_null": "_ IS NULL", "is_undefined": "_ IS UNDEFINED", "is_true": "_ IS TRUE",
	"is_false": "_ IS FALSE", "is_distinct": "_ IS DISTINCT FROM _", "like": "_ LIKE _ ESCAPE _", "ilike": "_ ILIKE _ ESCAPE _",
	"at_time_zone": "_ AT TIME ZONE _",
}

// Format spells the expression much as SQL does. column names a column; with a nil env, parameters are shown by number.
func (n *Node) Format(column func(int) string, env *Env) string {
	f := formatter{column: column, env: env}
	f.node(n)
	return f.String()
}

type formatter struct {
	strings.Builder
	column func(int) string
	env    *Env
	locals []string // Of the lambda being written.
	named  int      // Parameters in scope.
}

// spelling returns the pattern of an operator, or nothing for any other node.
func (n *Node) spelling() string {
	switch {
	case n.Op != Call:
		return ""
	case !unicode.IsLetter(rune(n.Func.Name[0])):
		return "_ " + n.Func.Name + " _"
	}
	return spellings[n.Func.Name]
}

func (f *formatter) node(n *Node) {
	switch n.Op {
	case Const:
		f.literal(n.Value)
	case Param:
		if f.env == nil || n.Index >= len(f.env.Params) {
			f.WriteString("$" + strconv.Itoa(n.Index+1))
		} else {
			f.literal(f.env.Params[n.Index])
		}
	case Column:
		f.WriteString(f.column(n.Index))
	case Call:
		f.call(n)
	case Cast:
		f.list("CAST(", n.Args, " AS "+n.Kind.String()+")")
	case And, Or:
		f.logic(n)
	case Case:
		f.WriteString("CASE")
		for i := 0; i+1 < len(n.Args); i += 2 {
			f.list(" WHEN ", n.Args[i:i+1], "")
			f.list(" THEN ", n.Args[i+1:i+2], "")
		}
		f.list(" ELSE ", n.Args[len(n.Args)-1:], " END")
	case Coalesce:
		f.list("COALESCE(", n.Args, ")")
	case Try:
		f.list("TRY(", n.Args, ")")
	case In:
		f.operand(n.Args[0])
		f.list(" IN (", n.Args[1:], ")")
	case Apply:
		f.list(strings.ToUpper(n.Higher.Name)+"(", n.Args, ")")
	case Lambda:
		f.lambda(n)
	case Local:
		f.WriteString(f.locals[n.Index])
	}
}

// lambda writes a lambda, whose parameters it calls x1, x2 and so on.
func (f *formatter) lambda(n *Node) {
	inner := formatter{column: f.column, env: f.env, named: f.named + n.Index}
	for i := range n.Index {
		inner.locals = append(inner.locals, "x"+strconv.Itoa(f.named+i+1))
	}
	params := strings.Join(inner.locals, ", ")
	if n.Index > 1 {
		params = "(" + params + ")"
	}
	for _, captured := range n.Args[1:] {
		outer := formatter{column: f.column, env: f.env, locals: f.locals, named: inner.named}
		outer.operand(captured)
		inner.locals = append(inner.locals, outer.String())
	}
	inner.node(n.Args[0])
	f.WriteString(params + " -> " + inner.String())
}

func (f *formatter) logic(n *Node) {
	word := " AND "
	if n.Op == Or {
		word = " OR "
	}
	for i, arg := range n.Args {
		if i > 0 {
			f.WriteString(word)
		}
		if arg.Op == And || arg.Op == Or {
			f.operand(arg)
		} else {
			f.node(arg)
		}
	}
}

func (f *formatter) call(n *Node) {
	switch spelling := n.spelling(); {
	case spelling != "":
		texts := strings.Split(spelling, "_")
		for i, arg := range n.Args {
			f.WriteString(texts[i])
			f.operand(arg)
		}
		if len(texts) == len(n.Args)+1 {
			f.WriteString(texts[len(n.Args)])
		}
	case n.Func.Name == "subscript":
		f.operand(n.Args[0])
		f.list("[", n.Args[1:], "]")
	case n.Func.Name == "array_create":
		f.list("[", n.Args, "]")
	default:
		f.list(strings.ToUpper(n.Func.Name)+"(", n.Args, ")")
	}
}

// operand writes n, in brackets if it is an operator itself.
func (f *formatter) operand(n *Node) {
	if n.Op == And || n.Op == Or || n.Op == In || n.spelling() != "" {
		f.list("(", []*Node{n}, ")")
	} else {
		f.node(n)
	}
}

func (f *formatter) list(before string, nodes []*Node, after string) {
	f.WriteString(before)
	for i, n := range nodes {
		if i > 0 {
			f.WriteString(", ")
		}
		f.node(n)
	}
	f.WriteString(after)
}

func (f *formatter) literal(x value.Value) {
	quoted := func() string { return "'" + strings.ReplaceAll(string(value.AppendText(nil, x)), "'", "''") + "'" }
	switch kind := x.Kind(); {
	case kind.IsNull():
		f.WriteString(strings.ToUpper(kind.String()))
	case kind == value.String:
		f.WriteString(quoted())
	case kind == value.Bool || kind.IsNumber() || kind.IsNested():
		f.WriteString(x.String())
	case kind == value.MicroInterval || kind == value.MonthInterval:
		f.WriteString("INTERVAL " + quoted())
	default:
		f.WriteString(strings.ToUpper(kind.String()) + " " + quoted())
	}
}
