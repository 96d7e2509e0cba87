package shard

import (
	"reflect"
	"testing"
)

func FuzzUpdate(f *testing.F) {
	f.Add(update{offset: 300, coming: 1 << 33, entry: []byte("entry"), news: []offers{{7, []offer{{"key", "name", ""}, {"other", "", "why"}}}, {segment: 8}}}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		u, err := decodeUpdate(data)
		if err != nil {
			return
		}
		if again, err := decodeUpdate(u.encode()); err != nil || !reflect.DeepEqual(again, u) {
			t.Errorf("%+v comes back as %+v, %v", u, again, err)
		}
	})
}
