package codemap

import (
	"regexp"
	"strings"

	"anvil/internal/record"
	"anvil/internal/source"
)

var (
	policyFile = regexp.MustCompile(`(?i)^((\.github|\.gitlab|docs?|\.well-known)/)?security([-_]policy)?(\.(md|rst|txt|adoc|markdown))?$`)

	// contacts are tried in order: a bare link is often only background reading.
	contacts = []*regexp.Regexp{
		regexp.MustCompile(`https://[^\s<>()"']+/security/advisories/new`),
		regexp.MustCompile(`[\w.+-]+@[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}`),
		regexp.MustCompile(`(?i)https://[^\s<>()\[\]"']*(advisories|hackerone|bugcrowd|report|security|vuln)[^\s<>()\[\]"']*`),
	}
)

// Policy finds the maintainers' security policy and the contact that it gives. The policy only
// informs a person, so a file that cannot be read is named without a contact.
func Policy(tree *source.Tree) record.Policy {
	var policy record.Policy
	for _, f := range tree.Files {
		if !f.Binary && !isLink(f) && strings.Count(f.Path, "/") <= 1 && policyFile.MatchString(f.Path) && (policy.File == "" || folderOf(f.Path) == "") {
			policy.File = f.Path
		}
	}
	if policy.File == "" {
		return policy
	}
	text, _ := tree.ReadFile(policy.File)
	for _, contact := range contacts {
		if found := contact.Find(text); found != nil {
			policy.Contact = strings.TrimRight(string(found), ".,;:*`")
			break
		}
	}
	return policy
}
