package function

// Window is a function of a row's place in an ordered partition. It is immutable.
type Window struct {
	Name             string
	MinArgs, MaxArgs int
}
