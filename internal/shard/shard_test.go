package shard

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"
)

// squares runs a plan, and counts the jobs that were really done.
func squares(t *testing.T, p Plan) (results []int, done int32, err error) {
	t.Helper()
	var calls atomic.Int32
	results, err = Run(t.Context(), p, func(_ context.Context, job int) (int, error) {
		calls.Add(1)
		return job * job, nil
	})
	return results, calls.Load(), err
}

var want = []int{0, 1, 4, 9, 16}

func TestSharesMerge(t *testing.T) {
	p := Plan{Dir: t.TempDir(), Key: "squares", Jobs: 5}
	for index, jobs := range map[int]int32{1: 2, 2: 2, 3: 1} {
		p.Share = Share{index, 3}
		if _, done, err := squares(t, p); !errors.Is(err, ErrPartial) || done != jobs {
			t.Fatalf("share %d did %d jobs: %v", index, done, err)
		}
	}
	p.Share = Share{}
	if got, done, err := squares(t, p); err != nil || done != 0 || !slices.Equal(got, want) {
		t.Errorf("the merge did %d jobs and gave %v, %v", done, got, err)
	}
	p.Key = "other settings"
	if _, done, _ := squares(t, p); done != 5 {
		t.Errorf("results under another key were used: %d jobs done", done)
	}
}

func TestResumesAfterFailureAndDamage(t *testing.T) {
	p := Plan{Dir: t.TempDir(), Jobs: 5, Workers: 1}
	broken := errors.New("broken")
	_, err := Run(t.Context(), p, func(_ context.Context, job int) (int, error) {
		if job == 3 {
			return 0, broken
		}
		return job * job, nil
	})
	if !errors.Is(err, broken) {
		t.Fatal(err)
	}
	if err := os.Truncate(p.path(1), 34); err != nil {
		t.Fatal(err)
	}
	if got, done, err := squares(t, p); err != nil || done != 3 || !slices.Equal(got, want) {
		t.Errorf("resuming did %d jobs and gave %v, %v", done, got, err)
	}
}

func TestParse(t *testing.T) {
	if s, err := Parse("2/8"); err != nil || s != (Share{2, 8}) {
		t.Errorf("2/8 gave %v, %v", s, err)
	}
	for _, text := range []string{"0/4", "5/4", "2", "a/b", "1/0", "1/2/3"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
