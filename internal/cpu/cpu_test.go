package cpu

import (
	"context"
	"errors"
	"testing"
	"time"
)

// overdue returns a job that is past its free time.
func overdue(t *testing.T) *Job {
	j := &Job{graced: graceSteps}
	t.Cleanup(func() { j.End() })
	return j
}

func TestLongJobsQueueAndShortOnesDoNot(t *testing.T) {
	for range cores {
		turns <- struct{}{}
	}
	if Reserve() {
		t.Error("a core was reserved on a busy machine")
	}
	delayed := &Job{began: Now() + time.Hour}
	if err := delayed.Pace(t.Context()); err != nil {
		t.Errorf("a job that has done little had to wait: %v", err)
	}
	short := new(Job)
	short.until.Store(1 << 62)
	if err := short.Pace(t.Context()); err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancelled, served := make(chan error), make(chan error)
	first, second := overdue(t), overdue(t)
	go func() { cancelled <- first.Pace(ctx) }()
	go func() { served <- second.Pace(t.Context()) }()
	cancel()
	if err := <-cancelled; !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}
	select {
	case err := <-served:
		t.Fatalf("a job ran without a turn: %v", err)
	default:
	}
	for range cores {
		<-turns
	}
	if err := <-served; err != nil {
		t.Error(err)
	}
}

func TestTurnsOfBlockedJobsLapse(t *testing.T) {
	for range cores + 1 {
		if err := overdue(t).Pace(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}
