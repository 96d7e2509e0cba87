package function

import "github.com/basalt-db/basalt/internal/value"

func init() {
	const f family = "Building and reading values"
	f.scalar("subscript", "a[position], o[key]", "An array's element or an object's member; undefined if there is none.",
		"['a', 'b'][2]", `"b"`, pure2(subscript)).infallible().takesNulls()
	f.scalar("array_create json_build_array jsonb_build_array", "[x, ...], ARRAY_CREATE(x, ...)", "An array. Undefined becomes null.", "[1, 'a']", `[1,"a"]`,
		fnRow(func(c *Call, args []value.Value) (array, error) {
			return c.array(append(c.elements(), args...))
		}, anyParam).repeated(0)).infallible().takesNulls()
	f.scalar("object_create", "{key: x, ...}", "An object. Undefined members are left out, and the last of a repeated key wins.",
		"{'a': 1}", `{"a":1}`, fnRow(objectOfPairs, anyParam).repeated(0)).takesNulls()
}

func subscript(of, index value.Value) value.Value {
	if index.Kind() == value.String {
		return of.Field(index.Text())
	}
	position, _ := index.ExactInt()
	return of.Element(position)
}

// objectOfPairs makes an object of keys and values that alternate.
func objectOfPairs(c *Call, args []value.Value) (object, error) {
	if len(args)%2 != 0 {
		return object{}, problem("an object needs a value for each key")
	}
	members, err := c.newMembers(len(args) / 2)
	if err != nil {
		return object{}, err
	}
	for i := 0; i < len(args); i += 2 {
		if args[i].Kind() != value.String {
			return object{}, problemf("an object's key must be a string, not %s", args[i].Kind())
		}
		members = append(members, value.Member{Key: args[i].Text(), Value: args[i+1]})
	}
	return object{value.NewObject(members)}, nil
}
