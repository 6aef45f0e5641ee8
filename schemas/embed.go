// Package schemas holds the JSON Schema of every record.
package schemas

import "embed"

// FS holds one NAME.json for each kind of record.
//
//go:embed *.json
var FS embed.FS
