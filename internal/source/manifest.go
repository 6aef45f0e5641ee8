package source

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// digestOf hashes "<kind> <content hash> <path>NUL" for each entry, in path order.
// Records hold the result, so this form must never change.
func digestOf(files []File) string {
	h := sha256.New()
	var line []byte
	for _, f := range files {
		line = append(append(line[:0], f.kind()...), ' ')
		line = append(append(line, f.Hash...), ' ')
		line = append(append(line, f.Path...), 0)
		h.Write(line)
	}
	return "sha256:" + hex.EncodeToString(h.Sum(nil))
}

func (f File) kind() string {
	switch {
	case f.Link != "":
		return "link"
	case f.Exec:
		return "exec"
	}
	return "file"
}

// A manifest is a header, then seven NUL-ended fields for each file, then a CRC.
// The CRC covers the measurements, which the digest does not.
const (
	manifestHeader = "anvil tree 1\n"
	manifestFields = 7
)

func encodeManifest(files []File) []byte {
	data := []byte(manifestHeader)
	for _, f := range files {
		data = fmt.Appendf(data, "%s\x00%s\x00%s\x00%d\x00%d\x00%t\x00%t\x00", f.Path, f.Hash, f.Link, f.Size, f.Lines, f.Exec, f.Binary)
	}
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func decodeManifest(data []byte) ([]File, bool) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, false
	}
	rest, ok := strings.CutPrefix(string(data[:end]), manifestHeader)
	if !ok {
		return nil, false
	}
	next := func() (field string) {
		field, rest, _ = strings.Cut(rest, "\x00")
		return field
	}
	files := make([]File, strings.Count(rest, "\x00")/manifestFields)
	for i := range files {
		f := File{Path: next(), Hash: next(), Link: next()}
		size, sizeErr := strconv.ParseInt(next(), 10, 64)
		lines, linesErr := strconv.Atoi(next())
		f.Size, f.Lines, f.Exec, f.Binary = size, lines, next() == "true", next() == "true"
		if sizeErr != nil || linesErr != nil || checkPath(f.Path) != nil || (f.Link != "" && HashOf([]byte(f.Link)) != f.Hash) {
			return nil, false
		}
		files[i] = f
	}
	return files, true
}
