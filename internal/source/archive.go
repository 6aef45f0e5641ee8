package source

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

func (s Store) archivePath(digest string) string {
	return filepath.Join(s.Archives, hexOf(digest)+".tar.gz")
}

// archive keeps a tree that cannot be fetched again, in a form that tar can read.
func (s Store) archive(ctx context.Context, t *Tree) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot archive the source: %w", err)
		}
	}()
	if err := os.MkdirAll(s.Archives, 0o755); err != nil {
		return err
	}
	out, err := renameio.NewPendingFile(s.archivePath(t.Pin.Digest), renameio.WithTempDir(s.Archives))
	if err != nil {
		return err
	}
	defer func() { _ = out.Cleanup() }()
	buffered := bufio.NewWriterSize(out, 1<<16)
	packed, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	w := tar.NewWriter(packed)
	for _, f := range t.Files {
		h := &tar.Header{Name: f.Path, Mode: int64(f.perm()), Size: f.Size, ModTime: copyTime, Format: tar.FormatGNU}
		if f.Link != "" {
			h.Typeflag, h.Linkname, h.Size = tar.TypeSymlink, f.Link, 0
		}
		err := errors.Join(ctx.Err(), w.WriteHeader(h))
		if err == nil && f.Link == "" {
			err = t.send(f, w)
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(w.Close(), packed.Close(), buffered.Flush()); err != nil {
		return err
	}
	return out.CloseAtomicallyReplace()
}

func (s Store) archiveFeed(digest string) feed {
	return func(b *builder) error {
		in, err := os.Open(s.archivePath(digest))
		if err != nil {
			return err
		}
		defer in.Close()
		unpacked, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		r := tar.NewReader(unpacked)
		for {
			h, err := r.Next()
			switch {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
			case h.Typeflag == tar.TypeSymlink:
				err = b.addLink(h.Name, h.Linkname)
			default:
				err = b.add(entry{h.Name, fs.FileMode(h.Mode).Perm(), h.Size}, r)
			}
			if err != nil {
				return err
			}
		}
	}
}
