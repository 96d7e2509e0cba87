// Package provision starts and stops the nodes of engines, and decides how many an engine needs.
//
// A [Provider] is told what should run, not what to do, so that any call can be repeated and a new controller needs
// nothing from the last. The providers are [Local] and, in a package of its own, Kubernetes. [Scaler] is the policy.
package provision

import "context"

// Group is the nodes that should run for one engine. They are leaves, numbered from zero.
type Group struct {
	Engine string
	Nodes  int
	Size   int // Of each, as a multiple of the provider's smallest.
}

// Provider runs nodes. One goroutine calls it, on the node that controls the cluster's engines.
type Provider interface {
	// Scale starts the missing nodes of a group and stops those past its number, without waiting for either. The error
	// says why some node does not run.
	Scale(ctx context.Context, g Group) error
	// Keep removes all that belongs to any engine but these.
	Keep(ctx context.Context, engines []string) error
	// Release ends the nodes that another controller could not take over. The provider may be used again.
	Release()
}
