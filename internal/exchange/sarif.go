package exchange

import "encoding/json"

// These are the parts of SARIF 2.1.0 that anvil reads or writes. P is a property bag: anvil's own
// when it writes, and anyone's when it reads.

type sarifLog[P any] struct {
	Schema  string        `json:"$schema"`
	Version string        `json:"version"`
	Runs    []sarifRun[P] `json:"runs"`
}

type sarifRun[P any] struct {
	Tool struct {
		Driver     component[P]   `json:"driver"`
		Extensions []component[P] `json:"extensions,omitempty"`
	} `json:"tool"`
	Invocations []invocation        `json:"invocations,omitempty"`
	Provenance  []provenance        `json:"versionControlProvenance,omitempty"`
	Bases       map[string]artifact `json:"originalUriBaseIds,omitempty"`
	Artifacts   []struct {
		Location artifact `json:"location"`
	} `json:"artifacts,omitempty"`
	Taxonomies []component[P] `json:"taxonomies,omitempty"`
	Results    []result[P]    `json:"results"`
}

type identified struct {
	ID string `json:"id"`
}

type invocation struct {
	Successful *bool `json:"executionSuccessful"`
}

type provenance struct {
	Repository string   `json:"repositoryUri"`
	Revision   string   `json:"revisionId,omitempty"`
	MappedTo   artifact `json:"mappedTo,omitzero"`
}

type component[P any] struct {
	Name     string             `json:"name"`
	GUID     string             `json:"guid,omitempty"`
	Rules    []rule[P]          `json:"rules"`
	Taxa     []identified       `json:"taxa,omitempty"`
	Messages map[string]message `json:"globalMessageStrings,omitempty"`
}

type rule[P any] struct {
	ID            string             `json:"id"`
	Name          string             `json:"name,omitempty"`
	Short         message            `json:"shortDescription"`
	Full          message            `json:"fullDescription"`
	Help          message            `json:"help"`
	Messages      map[string]message `json:"messageStrings,omitempty"`
	Relationships []struct {
		Target reference `json:"target"`
	} `json:"relationships,omitempty"`
	Properties P `json:"properties"`
}

// reference points at a rule or a taxon, by any of several means.
type reference struct {
	ID        string `json:"id"`
	Index     *int   `json:"index"`
	Component struct {
		Name  string `json:"name"`
		GUID  string `json:"guid"`
		Index *int   `json:"index"`
	} `json:"toolComponent"`
}

type message struct {
	Text      string   `json:"text"`
	Markdown  string   `json:"markdown,omitempty"`
	ID        string   `json:"id,omitempty"`
	Arguments []string `json:"arguments,omitempty"`
}

type result[P any] struct {
	RuleID       string     `json:"ruleId"`
	RuleIndex    *int       `json:"ruleIndex"`
	Rule         *reference `json:"rule,omitempty"`
	Kind         string     `json:"kind,omitempty"`
	Level        string     `json:"level"`
	Message      message    `json:"message"`
	Locations    []location `json:"locations"`
	Stacks       []stack    `json:"stacks,omitempty"`
	Partial      bag        `json:"partialFingerprints,omitempty"`
	Fingerprints bag        `json:"fingerprints,omitempty"`
	Baseline     string     `json:"baselineState,omitempty"`
	Suppressions []struct {
		Status string `json:"status"`
	} `json:"suppressions,omitempty"`
	Taxa       []reference `json:"taxa,omitempty"`
	Properties P           `json:"properties"`
}

type stack struct {
	Frames []frame `json:"frames"`
}

type frame struct {
	Location location `json:"location"`
}

type location struct {
	Physical struct {
		Artifact artifact `json:"artifactLocation"`
		Region   struct {
			Line    int     `json:"startLine"`
			Column  int     `json:"startColumn,omitempty"`
			Snippet message `json:"snippet,omitzero"`
		} `json:"region"`
	} `json:"physicalLocation"`
	Logical []logical `json:"logicalLocations,omitempty"`
}

type logical struct {
	Name      string `json:"name"`
	Qualified string `json:"fullyQualifiedName,omitempty"`
	Kind      string `json:"kind"`
}

type artifact struct {
	URI         string  `json:"uri,omitempty"`
	Base        string  `json:"uriBaseId,omitempty"`
	Index       *int    `json:"index,omitempty"`
	Description message `json:"description,omitzero"`
}

// bag holds values that tools give in any type, whatever the standard says.
type bag map[string]json.RawMessage
