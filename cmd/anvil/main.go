// Anvil is a workbench for defensive vulnerability research.
package main

import (
	"os"

	"anvil/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
