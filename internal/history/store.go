package history

import "github.com/go-git/go-git/v5/plumbing"

type store struct{ general *reader }

func openStore(gitDir string) *store { return &store{&reader{store: newStorage(gitDir)}} }

func (s *store) close() { _ = s.general.store.Close() }

type cursor struct{ *store }

func (s *store) cursor() *cursor { return &cursor{s} }

func (c *cursor) release() { c.store = nil }

func (c *cursor) load(kind plumbing.ObjectType, hash plumbing.Hash) (data []byte, err error) {
	err = c.general.read(kind, hash, func(o plumbing.EncodedObject) (err error) {
		data, err = contents(o)
		return err
	})
	return data, err
}
