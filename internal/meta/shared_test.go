package meta

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
)

// openNodes returns two nodes' stores, on one registry and one bucket.
func openNodes(t *testing.T) ([2]Store, *bucket.Twin) {
	registry, objects := new(Memory), bucket.NewTwin(func(string) error { return nil })
	var stores [2]Store
	for i := range stores {
		shared, err := OpenShared(t.Context(), registry)
		check(t, err)
		stores[i] = &Bulk{Store: shared, Objects: objects, Families: []string{"big"}}
		t.Cleanup(func() { check(t, shared.Close()) })
	}
	return stores, objects
}

func TestSharedStoreAgreesWithTheLocalOne(t *testing.T) {
	nodes, objects := openNodes(t)
	model, dice := open(t, filepath.Join(t.TempDir(), "meta.db")), rand.New(rand.NewPCG(1, 1))
	model.(bolt).db.NoSync = true
	prefixes := []string{"", "a/", "b", "big/", "big/x", "big/x/", "big/y/", "big/y/1"}
	for round := range 300 {
		seed, node := dice.Uint64(), nodes[dice.IntN(2)]
		var seen [2]string
		for i, s := range []Store{model, node} {
			err := s.Update(t.Context(), func(tx Tx) (err error) {
				dice := rand.New(rand.NewPCG(seed, 0))
				for range 1 + dice.IntN(8) {
					prefix := prefixes[dice.IntN(len(prefixes))]
					key := fmt.Sprint(prefix, dice.IntN(12))
					value, err1 := tx.Get(key)
					pairs, err2 := tx.List(prefix)
					seen[i] += fmt.Sprintf("%v %s %s", value == nil, value, pairs)
					if err = errors.Join(err, err1, err2); dice.IntN(3) == 0 {
						err = errors.Join(err, tx.Delete(key))
					} else {
						err = errors.Join(err, tx.Put(key, []byte(fmt.Sprint(round))[dice.IntN(2):]))
					}
				}
				if check(t, err); seed%10 == 0 {
					return errInjected
				}
				return nil
			})
			seen[i] += fmt.Sprint(err)
		}
		if seen[0] != seen[1] {
			t.Fatalf("round %d saw\n%s\nnot\n%s", round, seen[1], seen[0])
		}
	}
	if names, _ := objects.List(t.Context(), ""); len(names) == 0 || len(names) > 10 {
		t.Errorf("two small scopes have the files %v", names)
	}
	check(t, nodes[0].Update(t.Context(), func(tx Tx) error {
		pairs, err := tx.List("big/")
		for _, p := range pairs {
			err = errors.Join(err, tx.Delete(p.Key))
		}
		return err
	}))
	if names, _ := objects.List(t.Context(), ""); len(names) > 0 {
		t.Errorf("empty scopes have the files %v", names)
	}
}

// Each transaction adds a key named for how many there are, so two that saw one state would add only one.
func TestSharedTransactionsAreSerializable(t *testing.T) {
	nodes, _ := openNodes(t)
	for _, prefix := range []string{"small/", "big/x/"} {
		var writers sync.WaitGroup
		for i := range 4 {
			writers.Go(func() {
				for range 50 {
					if err := nodes[i%2].Update(t.Context(), func(tx Tx) error {
						pairs, err := tx.List(prefix)
						return errors.Join(err, tx.Put(fmt.Sprint(prefix, len(pairs)), nil))
					}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		if pairs, err := List(t.Context(), nodes[0], prefix); len(pairs) != 200 {
			t.Errorf("%s has %d keys: %v", prefix, len(pairs), err)
		}
	}
}

func TestDamagedRunIsAnError(t *testing.T) {
	nodes, objects := openNodes(t)
	check(t, put(t, nodes[0], "big/x/key", "precious"))
	names, _ := objects.List(t.Context(), "")
	data, err := objects.Read(t.Context(), names[0])
	check(t, errors.Join(err, objects.Delete(t.Context(), names[0])))
	for _, state := range []string{"missing", "cut short"} {
		if got, err := list(t, nodes[1], "big/"); fault.KindOf(err) != fault.Corrupt {
			t.Errorf("a file that is %s gives %s, %v", state, got, err)
		}
		_ = objects.CreateNew(t.Context(), names[0], data[:len(data)-1])
	}
}

func TestEtcdAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"etcd://h:1":                      "[h:1] /basalt/ : false",
		"etcds://me:p%40ss@h:1,[::1]:2/x": "[h:1 [::1]:2] /x/ me:p@ss true",
		"etcd://h":                        "", "http://h:1": "", "h:1": "", "etcd://h:1,": "", "etcd://h:1/a/b": "",
	} {
		got := ""
		if s, root, err := parseEtcd(address, nil); err == nil {
			got = fmt.Sprintf("%v %s %s:%s %v", s.Endpoints, root, s.Username, s.Password, s.TLS != nil)
		}
		if got != want {
			t.Errorf("%s gives %q, not %q", address, got, want)
		}
	}
}
