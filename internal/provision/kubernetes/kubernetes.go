// Package kubernetes runs each engine as a StatefulSet.
//
// The sets are copies of a template, a StatefulSet with no replicas that the operator owns. So Basalt knows nothing of
// images, secrets or scheduling, a change to the template rolls out to every engine, and deleting it deletes them.
package kubernetes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/basalt-db/basalt/internal/provision"
)

const (
	templateLabel = "basalt/template" // On a copy: what it is a copy of.
	setLabel      = "basalt/set"      // On its pods: the copy's name, which keeps the selectors apart.

	engineAnnotation = "basalt/engine"
	podsAnnotation   = "basalt/pods" // A hash of the pods' template, before the API server fills in defaults.

	// longestName leaves room for the hash in the label that Kubernetes gives a set's pods.
	longestName = 52
)

// StatefulSets is the resource that a [Provider] works on.
var StatefulSets = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "statefulsets"}

// Provider is a [provision.Provider].
type Provider struct {
	sets     dynamic.ResourceInterface
	template string
}

// New returns the provider that copies a template within its namespace.
func New(client dynamic.Interface, namespace, template string) *Provider {
	return &Provider{client.Resource(StatefulSets).Namespace(namespace), template}
}

// InCluster is [New] with the service account of the pod that this process is in.
func InCluster(namespace, template string) (*Provider, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = 100, 200 // Each engine costs a request or so a second.
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return New(client, namespace, template), nil
}

// setName ends in a hash, since an engine's name may be long and have capitals and underscores.
func (p *Provider) setName(engine string) string {
	sum := sha256.Sum256([]byte(p.template + "/" + engine))
	hash := fmt.Sprintf("-%x", sum[:4])
	name := p.template + "-" + strings.ReplaceAll(strings.ToLower(engine), "_", "-")
	return name[:min(len(name), longestName-len(hash))] + hash
}

// Scale implements [provision.Provider].
func (p *Provider) Scale(ctx context.Context, g provision.Group) error {
	set, err := p.sets.Get(ctx, p.setName(g.Engine), metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing && g.Nodes == 0 {
		return nil
	} else if err != nil && !missing {
		return err
	}
	template, err := p.sets.Get(ctx, p.template, metav1.GetOptions{})
	if err != nil {
		return err
	}
	want, err := p.copyOf(template, g)
	if err != nil {
		return fmt.Errorf("the StatefulSet %s does not suit as a template: %w", p.template, err)
	}
	if missing {
		_, err = p.sets.Create(ctx, want, metav1.CreateOptions{})
		return err
	}
	annotations, hash := set.GetAnnotations(), want.GetAnnotations()[podsAnnotation]
	if annotations[engineAnnotation] != g.Engine {
		return fmt.Errorf("the StatefulSet %s is not this engine's", set.GetName())
	}
	if replicas, _, _ := unstructured.NestedInt64(set.Object, "spec", "replicas"); replicas == int64(g.Nodes) && annotations[podsAnnotation] == hash {
		return nil
	}
	// Most of the rest cannot be changed. The set's resource version makes a stale update fail.
	spec := object(set.Object, "spec")
	spec["replicas"], spec["template"], annotations[podsAnnotation] = int64(g.Nodes), object(want.Object, "spec", "template"), hash
	set.SetAnnotations(annotations)
	_, err = p.sets.Update(ctx, set, metav1.UpdateOptions{})
	return err
}

// object returns the object at a path, which it makes if need be.
func object(in map[string]any, path ...string) map[string]any {
	for _, key := range path {
		inner, ok := in[key].(map[string]any)
		if !ok {
			inner = map[string]any{}
			in[key] = inner
		}
		in = inner
	}
	return in
}

// copyOf returns the set of a group. It takes the template's parts.
func (p *Provider) copyOf(template *unstructured.Unstructured, g provision.Group) (*unstructured.Unstructured, error) {
	name, spec := p.setName(g.Engine), object(template.Object, "spec")
	containers, _ := object(spec, "template", "spec")["containers"].([]any)
	if len(containers) == 0 {
		return nil, errors.New("it has no container")
	}
	node, _ := containers[0].(map[string]any) // The API server has checked its shape.
	env, _ := node["env"].([]any)
	// Of two variables with one name, the later counts.
	node["env"] = append(env,
		map[string]any{"name": "BASALT_ENGINE", "value": g.Engine},
		map[string]any{"name": "BASALT_ORDINAL", "valueFrom": map[string]any{
			"fieldRef": map[string]any{"fieldPath": "metadata.labels['apps.kubernetes.io/pod-index']"},
		}},
	)
	for _, bound := range []string{"requests", "limits"} {
		amounts := object(node, "resources", bound)
		for kind, amount := range amounts {
			quantity, err := resource.ParseQuantity(fmt.Sprint(amount))
			if err != nil {
				return nil, err
			}
			quantity.Mul(int64(g.Size))
			amounts[kind] = quantity.String()
		}
	}
	spec["replicas"] = int64(g.Nodes)
	object(spec, "selector", "matchLabels")[setLabel], object(spec, "template", "metadata", "labels")[setLabel] = name, name
	pods, err := json.Marshal(spec["template"])

	set := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": spec}}
	set.SetName(name)
	set.SetLabels(map[string]string{templateLabel: p.template})
	set.SetAnnotations(map[string]string{engineAnnotation: g.Engine, podsAnnotation: fmt.Sprintf("%x", sha256.Sum256(pods))})
	set.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: p.template, UID: template.GetUID()}})
	return set, err
}

// Keep implements [provision.Provider].
func (p *Provider) Keep(ctx context.Context, engines []string) (failure error) {
	list, err := p.sets.List(ctx, metav1.ListOptions{LabelSelector: templateLabel + "=" + p.template})
	if err != nil {
		return err
	}
	for _, set := range list.Items {
		if !slices.Contains(engines, set.GetAnnotations()[engineAnnotation]) {
			if err := p.sets.Delete(ctx, set.GetName(), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				failure = cmp.Or(failure, err)
			}
		}
	}
	return failure
}

// Release implements [provision.Provider]. The sets are left for the next controller.
func (*Provider) Release() {}
