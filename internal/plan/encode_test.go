package plan

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
)

// staysHome lists the fields that a leaf does not need.
var staysHome = []string{
	"Join.Sizes", "Join.Placement", "Aggregate.Groups", "Combine.Of", "Exchange.Input", "Exchange.Keys", "Exchange.Grouping",
}

// fillFields sets every field that must travel to something other than its zero.
func fillFields(v reflect.Value) {
	switch p := v.Addr().Interface().(type) {
	case *Node:
		*p = new(Scan)
	case **expr.Node:
		*p = &expr.Node{Op: expr.Call, Func: function.LookupScalar("abs"), Args: []*expr.Node{
			{Op: expr.Apply, Higher: function.LookupHigherOrder("transform"), Index: 2, Kind: value.Int},
		}}
	case **function.Aggregate:
		*p = function.WithinGroup(function.LookupAggregate("mode"), true)
	default:
		switch v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				if !slices.Contains(staysHome, v.Type().Name()+"."+v.Type().Field(i).Name) {
					fillFields(v.Field(i))
				}
			}
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fillFields(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fallthrough
		case reflect.Array:
			for i := range v.Len() {
				fillFields(v.Index(i))
			}
		case reflect.Bool:
			v.SetBool(true)
		default:
			v.Set(reflect.ValueOf(7).Convert(v.Type()))
		}
	}
}

func filledNodes() (nodes []Node) {
	for _, kind := range fragmentNodes {
		n, _ := kind(nil)
		fillFields(reflect.ValueOf(n).Elem())
		nodes = append(nodes, n)
	}
	return nodes
}

func TestEveryFieldReachesTheLeaves(t *testing.T) {
	for _, n := range filledNodes() {
		got, values, err := Decode(Encode(n, []value.Value{{}, value.NewString("\xff")}))
		if err != nil || !reflect.DeepEqual(got, n) || values[0].Kind() != value.Undefined || values[1].Text() != "\xff" {
			t.Errorf("%+v came out as %+v with %v, %v", n, got, values, err)
		}
	}
}

func TestEveryFunctionReachesTheLeaves(t *testing.T) {
	for _, entry := range function.Entries() {
		for _, name := range entry.Names {
			s, a, h := function.LookupScalar(name), function.LookupAggregate(name), function.LookupHigherOrder(name)
			if s != nil && function.LookupScalar(s.Key()) != s || a != nil && a.Recipe.Make() != a || h != nil && function.LookupHigherOrder(h.Name) != h {
				t.Errorf("%s comes out as another function", name)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, n := range filledNodes() {
		encoded := Encode(n, nil)
		f.Add(encoded)
		f.Add(encoded[:len(encoded)/2])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, values, err := Decode(data)
		if err != nil {
			return
		}
		once := Encode(root, values)
		if root, values, err = Decode(once); err != nil || !bytes.Equal(Encode(root, values), once) {
			t.Errorf("%q does not come out the same twice: %v", once, err)
		}
	})
}
