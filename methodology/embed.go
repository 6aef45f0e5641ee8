// Package methodology holds the protocol, rubric and weights that a new workspace starts with.
package methodology

import "embed"

// FS holds the three documents.
//
//go:embed *.md
var FS embed.FS
