// Package kubernetes tests the Helm chart, and the provider of engines against client-go's fake.
package kubernetes

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic/fake"

	"github.com/basalt-db/basalt/internal/provision"
	"github.com/basalt-db/basalt/internal/provision/kubernetes"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func containerOf(set *unstructured.Unstructured) map[string]any {
	containers, _, _ := unstructured.NestedFieldNoCopy(set.Object, "spec", "template", "spec", "containers")
	return containers.([]any)[0].(map[string]any)
}

func TestProvider(t *testing.T) {
	template := new(unstructured.Unstructured)
	must(0, template.UnmarshalJSON([]byte(`{"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db-engines"},
		"spec": {"replicas": 0, "selector": {"matchLabels": {"app": "db"}}, "template": {"metadata": {"labels": {"app": "db"}},
			"spec": {"containers": [{"name": "basalt", "image": "old", "resources": {"requests": {"cpu": "1", "memory": "4Gi"}}}]}}}}`)))
	exercise(t, "data", "db-engines", template)
}

// exercise takes engines through their lives among some StatefulSets, and returns the verbs that this needed.
func exercise(t *testing.T, namespace, template string, others ...*unstructured.Unstructured) (verbs []string) {
	ctx := t.Context()
	client := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{kubernetes.StatefulSets: "StatefulSetList"})
	p, sets := kubernetes.New(client, namespace, template), client.Resource(kubernetes.StatefulSets).Namespace(namespace)
	setOf := func(engine string) *unstructured.Unstructured {
		all := must(sets.List(ctx, metav1.ListOptions{})).Items
		return &all[slices.IndexFunc(all, func(set unstructured.Unstructured) bool { return set.GetAnnotations()["basalt/engine"] == engine })]
	}
	// step returns the writes that a call of the provider made.
	step := func(call func() error) string {
		client.ClearActions()
		must(0, call())
		var writes []string
		for _, action := range client.Actions() {
			if verbs = append(verbs, action.GetVerb()); !action.Matches("get", "statefulsets") && !action.Matches("list", "statefulsets") {
				writes = append(writes, action.GetVerb())
			}
		}
		return strings.Join(writes, " ")
	}
	scale := func(engine string, nodes, size int, writes string, has ...string) {
		t.Helper()
		if got := step(func() error { return p.Scale(ctx, provision.Group{Engine: engine, Nodes: nodes, Size: size}) }); got != writes {
			t.Fatalf("scaling %s to %d made the writes %q, want %q", engine, nodes, got, writes)
		}
		for _, part := range has {
			if set := must(json.Marshal(setOf(engine))); !strings.Contains(string(set), part) {
				t.Errorf("%s lacks %s", set, part)
			}
		}
	}
	if err := p.Scale(ctx, provision.Group{Engine: "e", Nodes: 1, Size: 1}); err == nil || !strings.Contains(err.Error(), template) {
		t.Errorf("without a template: %v", err)
	}
	for _, set := range others {
		set.SetUID("uid-of-the-template")
		must(sets.Create(ctx, set, metav1.CreateOptions{}))
	}

	long := "Daily_" + strings.Repeat("x", 93) + "_"
	scale("e", 0, 1, "")
	scale("e", 2, 2, "create", `"replicas":2`, `{"name":"BASALT_ENGINE","value":"e"}`, `pod-index`, `"requests":{"cpu":"2","memory":"8Gi"}`, `"uid":"uid-of-the-template"`)
	scale("e", 2, 2, "")
	scale("e", 4, 2, "update", `"replicas":4`, `"memory":"8Gi"`)
	scale("e", 4, 8, "update", `"requests":{"cpu":"8","memory":"32Gi"}`)
	scale(long, 1, 1, "create", long)
	scale(strings.ToLower(long), 1, 1, "create")
	if name := setOf(long).GetName(); len(name) > 52 || validation.IsDNS1123Label(name) != nil {
		t.Errorf("%s is no name for a set", name)
	}
	selector, _, _ := unstructured.NestedStringMap(setOf("e").Object, "spec", "selector", "matchLabels")
	for _, set := range must(sets.List(ctx, metav1.ListOptions{})).Items {
		pods, _, _ := unstructured.NestedStringMap(set.Object, "spec", "template", "metadata", "labels")
		if selected := labels.SelectorFromSet(selector).Matches(labels.Set(pods)); selected != (set.GetName() == setOf("e").GetName()) {
			t.Errorf("whether %v selects the pods of %s: %v", selector, set.GetName(), selected)
		}
	}

	upgraded := must(sets.Get(ctx, template, metav1.GetOptions{}))
	containerOf(upgraded)["image"] = "new"
	must(sets.Update(ctx, upgraded, metav1.UpdateOptions{}))
	p = kubernetes.New(client, namespace, template) // Another node takes over.
	scale("e", 4, 8, "update", `"image":"new"`)
	scale("e", 0, 8, "update", `"replicas":0`)

	writes := step(func() error { return p.Keep(ctx, []string{"e"}) })
	if left := must(sets.List(ctx, metav1.ListOptions{})).Items; writes != "delete delete" || len(left) != len(others)+1 {
		t.Errorf("dropping two engines made the writes %q, and left %d sets", writes, len(left))
	}
	slices.Sort(verbs)
	return slices.Compact(verbs)
}
