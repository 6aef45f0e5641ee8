// Package data holds the catalogue that a new workspace starts with.
package data

import "embed"

// FS holds the patterns and techniques.
//
//go:embed patterns techniques
var FS embed.FS
