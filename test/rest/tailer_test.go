package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// A tailer is a server whose collection docs follows one stream.
type tailer struct {
	*server
	made int
	path string // Of the source.
}

type blockOf = map[string]any

func newTailer(t *testing.T) *tailer { return &tailer{server: newServer(t)} }

func (s *tailer) send(path string, body, reply any) error {
	text, err := json.Marshal(body)
	s.must(err)
	return s.call(http.MethodPost, path, bytes.NewReader(text), reply)
}

// try adds a source, which may have a transformation, with an integration of its own.
func (s *tailer) try(kind string, integration, settings blockOf, transformation ...string) error {
	s.made++
	name := fmt.Sprint("upstream", s.made)
	if err := s.send("integrations", blockOf{"name": name, kind: integration}, new(any)); err != nil {
		return err
	}
	request := blockOf{"integration_name": name, kind: settings}
	for _, sql := range transformation {
		request["ingest_transformation"] = blockOf{"sql": sql}
	}
	var reply struct{ Data struct{ ID string } }
	err := s.send(collectionPath+"/sources", request, &reply)
	s.path = collectionPath + "/sources/" + reply.Data.ID
	return err
}

func (s *tailer) refuses(kind string, integration, settings blockOf, words string) {
	s.t.Helper()
	if err := s.try(kind, integration, settings); err == nil || !strings.Contains(err.Error(), "400 Bad") || !strings.Contains(err.Error(), words) {
		s.t.Errorf("%.200v, %v: got %v, want a refusal with %q", integration, settings, err, words)
	}
}

// do suspends, resumes or resyncs the source.
func (s *tailer) do(action string) {
	s.t.Helper()
	s.must(s.send(s.path+"/"+action, blockOf{}, new(any)))
}

func (s *tailer) described() string {
	var reply json.RawMessage
	s.must(s.call(http.MethodGet, s.path, nil, &reply))
	return string(reply)
}

func (s *tailer) until(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("never: %s\nthe source: %s\nbad records: %s", what, s.described(), s.query(`SELECT message FROM _system.ingest_errors LIMIT 5`).Results)
		}
	}
}

// shows waits until the source's description has all of some texts.
func (s *tailer) shows(texts ...string) {
	s.t.Helper()
	s.until(strings.Join(texts, " and "), func() bool {
		now, all := s.described(), true
		for _, text := range texts {
			all = all && strings.Contains(now, text)
		}
		return all
	})
}

// reaches waits until a query gives some rows.
func (s *tailer) reaches(sql, want string) {
	s.t.Helper()
	var got []byte
	defer func() {
		if s.t.Failed() {
			s.t.Logf("got %.2000s", got)
		}
	}()
	s.until(sql+" gives "+want, func() bool {
		got, _ = json.Marshal(s.query(sql).Results)
		return s.canonical(got) == s.canonical([]byte(want))
	})
}
