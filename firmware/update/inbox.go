package update

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// settle is how long a file must stay unchanged to count as copied.
const settle = time.Second

// inbox takes the models that are copied into a folder. One that is refused
// stays there, and is judged again when it or its signature changes, so a slow
// copy loses nothing.
type inbox struct {
	updater *Updater
	files   map[string]arrival
	failing bool
}

type arrival struct {
	stamp string
	// due is when to judge the file, or zero once it is refused for good.
	due  time.Time
	wait backoff
}

func (in *inbox) poll() {
	u := in.updater
	listing, err := os.ReadDir(u.Inbox)
	if errors.Is(err, os.ErrNotExist) {
		err = os.MkdirAll(u.Inbox, 0o750)
	}
	if err != nil && !in.failing {
		u.Log.Warn("cannot watch the inbox for updates", "why", err)
	}
	in.failing = err != nil
	before := in.files
	in.files = map[string]arrival{}
	for _, file := range listing {
		// Programs such as rsync copy under a hidden name first.
		name := file.Name()
		if !file.Type().IsRegular() || strings.HasPrefix(name, ".") || strings.HasSuffix(name, SignatureSuffix) {
			continue
		}
		path, a := filepath.Join(u.Inbox, name), before[name]
		if now := fmt.Sprint(stamp(path), stamp(path+SignatureSuffix), u.recalls.Load()); now != a.stamp {
			a = arrival{stamp: now, due: time.Now().Add(settle)}
		} else if !a.due.IsZero() && time.Now().After(a.due) {
			a.due = a.wait.after(in.take(path))
		}
		in.files[name] = a
	}
}

func (in *inbox) take(path string) error {
	signature, err := ReadSignature(path)
	if err == nil {
		err = in.updater.Receive(path, signature)
	}
	if err != nil {
		in.updater.refuse(filepath.Base(path), Refusal{}, err)
	}
	if err == nil || errors.Is(err, errHeld) {
		// The inbox may be a read-only stick, and the store has its own copy.
		_, _ = os.Remove(path), os.Remove(path+SignatureSuffix)
	}
	return err
}

func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.Mode(), info.ModTime().UnixNano(), ";")
}

// backoff spaces the attempts at one update.
type backoff time.Duration

// after returns when to try again, or zero if err leaves no reason to.
func (b *backoff) after(err error) time.Time {
	if _, again := errors.AsType[temporary](err); !again {
		return time.Time{}
	}
	*b = backoff(min(max(2*time.Duration(*b), 2*time.Second), time.Hour))
	return time.Now().Add(time.Duration(*b))
}
