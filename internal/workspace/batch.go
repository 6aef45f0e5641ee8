package workspace

import (
	"context"
	"errors"
	"os"
	"path"

	"anvil/internal/record"
)

// SaveAll writes records of one folder. Nothing is written if any would be invalid, and each is
// replaced atomically. The disk is flushed once for them all, which for thousands is most of the cost.
func SaveAll[T record.Record](ctx context.Context, w *Workspace, docs []*record.Doc[T]) error {
	texts, errs := make([][]byte, len(docs)), make([]error, len(docs))
	Each(len(docs), func(i int) { texts[i], errs[i] = docs[i].Render() })
	if err := errors.Join(append(errs, ctx.Err())...); err != nil || len(docs) == 0 {
		return Refused(err)
	}
	dir, aside := path.Dir(docs[0].Path), ".tmp-"+randomHex(6)
	if err := w.root.MkdirAll(path.Join(dir, aside), 0o777); err != nil {
		return err
	}
	folder, err := w.root.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	defer folder.RemoveAll(aside) //nolint:errcheck // git ignores what is left
	const few = 64                // these are flushed one by one, so as not to wait for other programs' writes
	for i, doc := range docs {
		f, err := folder.OpenFile(path.Join(aside, path.Base(doc.Path)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		if _, err = f.Write(texts[i]); err == nil && len(docs) <= few {
			err = f.Sync()
		}
		if err := errors.Join(err, f.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	handle, err := folder.Open(".")
	if err != nil {
		return err
	}
	defer handle.Close()
	if len(docs) > few {
		if err := flush(handle); err != nil {
			return err
		}
	}
	for _, doc := range docs {
		if err := folder.Rename(path.Join(aside, path.Base(doc.Path)), path.Base(doc.Path)); err != nil {
			return err
		}
	}
	return handle.Sync()
}
