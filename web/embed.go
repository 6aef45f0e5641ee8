// Package web holds the dashboard's templates, and the files that every page loads.
package web

import "embed"

// FS has templates/ and assets/.
//
//go:embed templates assets
var FS embed.FS
