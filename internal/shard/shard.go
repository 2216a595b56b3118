// Package shard runs numbered, independent jobs and keeps each result in a
// shared folder. Any number of processes can each take a share of the jobs; a
// run that takes them all finds the stored results, and so merges or resumes.
package shard

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/internal/progress"
)

// Share is part Index of Count, counted from 1. The zero Share is everything.
type Share struct{ Index, Count int }

// Parse reads a share written as I/N. Empty text is everything.
func Parse(text string) (Share, error) {
	if text == "" {
		return Share{}, nil
	}
	i, n, _ := strings.Cut(text, "/")
	index, errIndex := strconv.Atoi(i)
	count, errCount := strconv.Atoi(n)
	if errIndex != nil || errCount != nil || index < 1 || index > count {
		return Share{}, fmt.Errorf("%q is not a shard: write I/N with I from 1 to N, such as 2/8", text)
	}
	return Share{index, count}, nil
}

func (s Share) owns(job int) bool { return s.Count == 0 || job%s.Count == s.Index-1 }

// ErrPartial is how Run reports that its share is finished. It is no failure.
var ErrPartial = errors.New("this shard is finished: when all are, run the same command without --shard to merge them")

// Plan describes a set of jobs.
type Plan struct {
	// Dir keeps the results. Empty means that none are kept.
	Dir string
	// Key spells out everything that the results depend on: settings, a digest
	// of the data, and the version of the result's type. A result stored under
	// another key is never used, and never overwritten.
	Key   string
	Jobs  int
	Share Share
	// Workers is how many jobs run at once. Zero means one for each core.
	Workers int
	// Progress, if not nil, shows a meter named Label.
	Progress io.Writer
	Label    string
}

// Run returns the result of every job, calling do for those not yet stored.
// Results are stored with encoding/gob. With a Share, Run does only those jobs
// and returns ErrPartial, so that exactly one process goes on to merge.
func Run[T any](ctx context.Context, p Plan, do func(ctx context.Context, job int) (T, error)) ([]T, error) {
	if p.Dir != "" {
		if err := os.MkdirAll(p.Dir, 0o755); err != nil {
			return nil, err
		}
	} else if p.Share.Count > 0 {
		return nil, errors.New("a shard needs an output folder for its results")
	}
	var jobs []int
	for job := range p.Jobs {
		if p.Share.owns(job) {
			jobs = append(jobs, job)
		}
	}
	meter := progress.New(p.Progress, p.Label, len(jobs))
	defer meter.Done()
	if p.Workers == 0 {
		p.Workers = runtime.GOMAXPROCS(0)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(p.Workers)
	results := make([]T, p.Jobs)
	for _, job := range jobs {
		group.Go(func() (err error) {
			if err = ctx.Err(); err != nil {
				return err
			}
			if results[job], err = loadOrDo(p.path(job), func() (T, error) { return do(ctx, job) }); err == nil {
				meter.Add(1)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if p.Share.Count > 0 {
		return nil, ErrPartial
	}
	return results, nil
}

func (p Plan) path(job int) string {
	if p.Dir == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(p.Key))
	return filepath.Join(p.Dir, fmt.Sprintf("%x-%06d.job", digest[:8], job))
}

// loadOrDo returns the result stored at path, or else makes and stores it. A
// stored result ends in its digest, and a damaged one is made again.
func loadOrDo[T any](path string, do func() (T, error)) (result T, err error) {
	if path == "" {
		return do()
	}
	stored, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return result, err
	}
	if n := len(stored) - sha256.Size; n > 0 && sha256.Sum256(stored[:n]) == [sha256.Size]byte(stored[n:]) {
		return result, gob.NewDecoder(bytes.NewReader(stored)).Decode(&result)
	}
	if result, err = do(); err != nil {
		return result, err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(result); err != nil {
		return result, err
	}
	digest := sha256.Sum256(encoded.Bytes())
	return result, maybe.WriteFile(path, append(encoded.Bytes(), digest[:]...), 0o644)
}
