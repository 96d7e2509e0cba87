//go:build services

package service

import (
	"fmt"
	"strings"
	"testing"
)

// S3 starts SeaweedFS with one bucket, and returns its endpoint. It also gives the test the dummy credentials.
func S3(t testing.TB, bucket string) (endpoint string) {
	t.Setenv("AWS_ACCESS_KEY_ID", AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", SecretKey)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	weed, dir, ports := Conda(t, "seaweedfs", "weed"), Dir(t), map[string]int{}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=256", "-volume.max=64", "-s3", "-s3.port.iceberg=0",
	}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port", "s3.port.grpc"} {
		ports[name] = Port(t)
		args = append(args, fmt.Sprintf("-%s=%d", name, ports[name]))
	}
	Start(t, Command(t, dir, weed, args...), Listening(ports["s3.port"]))
	shell := Command(t, dir, weed, "shell", fmt.Sprintf("-master=127.0.0.1:%d.%d", ports["master.port"], ports["master.port.grpc"]))
	shell.Stdin = strings.NewReader("s3.bucket.create -name " + bucket + "\n")
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("making the bucket: %v\n%s", err, out)
	}
	return fmt.Sprint("http://127.0.0.1:", ports["s3.port"])
}
