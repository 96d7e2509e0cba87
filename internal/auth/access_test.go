package auth

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xdg-go/scram"

	"github.com/basalt-db/basalt/internal/fault"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// logIn plays a server's part against another implementation's client, which also checks the server's signature.
func logIn(k *Keys, password string) (*Principal, error) {
	client := must(scram.SHA256.NewClient("any name", password, "")).NewConversation()
	first := strings.TrimPrefix(must(client.Step("")), "n,,")
	_, nonce, _ := strings.Cut(first, ",r=")
	salt, iterations := k.SCRAMParameters()
	offer := fmt.Sprintf("r=%sserver,s=%s,i=%d", nonce, base64.StdEncoding.EncodeToString(salt), iterations)
	final, proof, _ := strings.Cut(must(client.Step(offer)), ",p=")
	p, signature, err := k.AuthenticateSCRAM([]byte(first+","+offer+","+final), must(base64.StdEncoding.DecodeString(proof)))
	if err == nil {
		_, err = client.Step("v=" + base64.StdEncoding.EncodeToString(signature))
	}
	return p, err
}

func TestEverythingSurvivesARestart(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), "meta"), t.Context()
	k, store := open(t, path)
	must(k.CreateRole(ctx, k.Owner(), Role{Name: "r", Privileges: []Privilege{{Action: "query_data_ws", Resource: "w"}}, Policies: []Policy{{Filter: "a"}}}))
	must(k.CreateUser(ctx, k.Owner(), User{Email: "u", Roles: []string{"r"}}))
	secrets := map[string]string{}
	for _, name := range []string{"kept", "suspended", "deleted"} {
		_, secret, err := k.CreateKey(ctx, k.Owner(), Key{User: "u", Name: name, Policies: []Policy{{Filter: "b"}}})
		secrets[name] = must(secret, err)
	}
	must(k.UpdateKey(ctx, k.Owner(), "u", "suspended", func(key *Key) error { key.Suspended = true; return nil }))
	must(k.DeleteKey(ctx, k.Owner(), "u", "deleted"))
	must(k.SetQuota(ctx, k.Owner(), Subject{RoleQuota, "r"}, "", func(q *Quota) error { q.CPUSecondsPerDay = 1; return nil }))
	now := time.Now()
	meter := must(k.Authenticate(secrets["kept"])).Rights().Meters()[0]
	must(0, meter.Enter(now))
	meter.Leave(now, time.Second)
	must(0, k.Flush(ctx))
	must(0, store.Close())
	if bytes.Contains(must(os.ReadFile(path)), []byte(secrets["kept"])) {
		t.Error("a key is stored in clear")
	}

	k, _ = open(t, path)
	if must(k.Key(k.Owner(), "u", "kept")).LastUsed.IsZero() {
		t.Error("the key's last use was lost")
	}
	rights := must(logIn(k, secrets["kept"])).Rights()
	if filter := rights.Filter("w", "c", true); !rights.May(QueryData, "w") || rights.May(QueryData, "x") || filter != "(b\n) AND ((a\n)\n)" {
		t.Errorf("the rights changed; the filter is %q", filter)
	}
	if meter = rights.Meters()[0]; fault.KindOf(meter.Enter(now)) != fault.Throttled || meter.Enter(now.Add(day)) != nil {
		t.Error("CPU time must count across a restart, and not across midnight")
	}
	for _, secret := range []string{secrets["suspended"], secrets["deleted"], NewKey()} {
		_, byProof := logIn(k, secret)
		if _, byKey := k.Authenticate(secret); fault.KindOf(byKey) != fault.Unauthenticated || fault.KindOf(byProof) != fault.Unauthenticated {
			t.Errorf("a bad key gives %v, and its proof %v", byKey, byProof)
		}
	}
}

func TestRate(t *testing.T) {
	var m Meter
	m.quota.Store(&Quota{QueriesPerSecond: 50})
	admitted, began := 0, time.Now()
	for ms := range 10_000 {
		if now := began.Add(time.Duration(ms) * time.Millisecond); m.Enter(now) == nil {
			admitted++
			m.Leave(now, 0)
		}
	}
	if admitted != 549 || m.running.Load() != 0 { // A second's burst, then one each 20 ms.
		t.Errorf("%d queries were admitted in ten seconds, and %d are left running", admitted, m.running.Load())
	}
}
