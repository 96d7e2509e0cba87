//go:build services

package kubernetes

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/basalt-db/basalt/test/internal/service"
)

func helm(t *testing.T, args ...string) (string, error) {
	cmd := exec.Command(service.Conda(t, "kubernetes-helm", "helm"), args...)
	cmd.Dir, cmd.Env = "../../deploy/helm/basalt", []string{"HOME=" + t.TempDir()} // So it knows of no cluster.
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestChart(t *testing.T) {
	for _, more := range []string{
		"tls.secret=basalt-tls",
		"tls.secret=,tls.behindProxy=true,metaTLSSecret=etcd,logBucket=s3://logs,env.BASALT_LOG_FORMAT=json,engines.nodeSelector.pool=spot",
	} {
		if out, err := helm(t, "lint", ".", "--strict", "--values", "example.yaml", "--set", more); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		out, err := helm(t, "template", "shop", ".", "--namespace", "data", "--values", "example.yaml", "--set", more)
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		var sets []*unstructured.Unstructured
		var granted, provision string
		for document := range strings.SplitSeq(strings.TrimPrefix(out, "---\n"), "\n---\n") {
			object := new(unstructured.Unstructured)
			must(0, object.UnmarshalJSON(must(yaml.ToJSON([]byte(document)))))
			switch object.GetKind() {
			case "Role":
				granted = fmt.Sprint(object.Object["rules"].([]any)[0].(map[string]any)["verbs"])
			case "StatefulSet":
				sets = append(sets, object)
				for _, variable := range containerOf(object)["env"].([]any) {
					if variable := variable.(map[string]any); variable["name"] == "BASALT_PROVISION" {
						provision = variable["value"].(string)
					}
				}
			}
		}
		namespace, template, _ := strings.Cut(strings.TrimPrefix(provision, "kubernetes:"), "/")
		if namespace != "data" || len(sets) != 4 {
			t.Fatalf("there are %d sets, and the aggregators provision %q", len(sets), provision)
		}
		if needed := fmt.Sprint(exercise(t, namespace, template, sets...)); needed != granted {
			t.Errorf("the provider needs %s, and the role grants %s", needed, granted)
		}
	}
	for _, missing := range []string{"image", "meta", "bucket", "secret", "tls.secret"} {
		if out, err := helm(t, "template", ".", "--values", "example.yaml", "--set", missing+"="); err == nil || !strings.Contains(out, "set "+missing) {
			t.Errorf("without %s: %v\n%.300s", missing, err, out)
		}
	}
}
