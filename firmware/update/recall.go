package update

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"aead.dev/minisign"
)

// RecallText is the file that every recall signs. What is recalled stands in
// the signature's trusted comment, so on a broker the signature travels alone.
const RecallText = "Holdfast recall: see the trusted comment of this file's signature.\n"

// Recalls names the topic, beside a task's offers, whose Offer holds the signature of a recall.
const Recalls Stage = "recall"

// Recall takes versions of a task back for good. A device that runs one returns
// to its previous model. Replaying a recall therefore changes nothing.
type Recall struct {
	Task     string  `json:"task"`
	Versions []int64 `json:"recall"`
}

// ReadRecall returns what a signature recalls, if one of keys made it.
func ReadRecall(keys []minisign.PublicKey, signature []byte) (r Recall, err error) {
	if err := verify(keys, strings.NewReader(RecallText), signature); err != nil {
		return r, err
	}
	if json.Unmarshal([]byte(trustedComment(signature)), &r) != nil || len(r.Versions) == 0 {
		return r, errors.New("it recalls no version: make it with `holdfast firmware rollback`")
	}
	return r, nil
}

// heed carries out the broker's recall, if there is a new one.
func (l *link) heed(p *pending) {
	if p == nil || p.due.IsZero() {
		return
	}
	err := l.recall([]byte(p.Signature))
	if p.due = p.wait.after(nil); err != nil {
		l.refuse("the recall", Refusal{Signature: Digest([]byte(p.Signature))}, err)
	}
}

func (u *Updater) recall(signature []byte) error {
	r, err := ReadRecall(u.Keys, signature)
	if err != nil {
		return err
	}
	err = fmt.Errorf("it is for the task %q, which this device does not run", r.Task)
	for _, s := range u.stores {
		if s.task == r.Task {
			if err = s.frozen; err == nil {
				s.recall(r.Versions)
			}
		}
	}
	return err
}

func (s *Store) recall(versions []int64) {
	s.disk.Lock()
	defer s.disk.Unlock()
	for s.leave(versions) {
		// Loading is slow, so the recalled model answers until its predecessor is ready.
		previous := s.previous()
		s.locked(func() {
			left := s.good
			s.ledger.Good = slices.DeleteFunc(s.ledger.Good, func(digest string) bool { return digest == left.Digest })
			s.replaceGood(previous)
			s.log.Warn("update recalled", "version", left.Version, "back_to", previous.Version)
		})
	}
}

// leave notes recalled versions and ends their trials. It reports whether the good model is an update that must go.
func (s *Store) leave(versions []int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, version := range versions {
		if slices.Contains(s.ledger.Recalled, version) {
			continue
		}
		s.ledger.Recalled, s.dirty = append(s.ledger.Recalled, version), true
		s.updater.recalls.Add(1)
		if s.good == s.installed && s.good.Version == version {
			s.log.Warn("the installed model is recalled, and runs until any other is sent", "version", version)
		}
	}
	for _, m := range s.trials {
		if slices.Contains(versions, m.Version) {
			s.drop(m.progress)
			s.log.Warn("update recalled", "version", m.Version, "back_to", s.good.Version)
		}
	}
	return s.good != s.installed && slices.Contains(versions, s.good.Version)
}

// previous returns the newest sound model that is not recalled, or else the installed one.
func (s *Store) previous() *Model {
	s.mu.Lock()
	kept := s.ledger.clone()
	s.mu.Unlock()
	for _, digest := range kept.Good {
		m, err := s.updater.loadStored(s.path(digest))
		if err == nil && m.described.Task == s.task && !slices.Contains(kept.Recalled, m.Version) &&
			(m.Version >= s.installed.Version || slices.Contains(kept.Recalled, s.installed.Version)) {
			return m
		}
	}
	return s.installed
}

// rank is the version that an update must exceed. A recalled one, however far ahead it is dated, keeps out none.
func (s *Store) rank(version int64) int64 {
	if slices.Contains(s.ledger.Recalled, version) {
		return 0
	}
	return version
}
