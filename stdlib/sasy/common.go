package sasy

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// isCommonRule recognises the rules of SASY's common_policy.dl. Its Python client pastes that file in
// place of an #include, and here the prelude does their work. A rule that was edited is not recognised.
func isCommonRule(rule *syntax.Rule) bool {
	if !theLanguage().supplied[rule.Head.Name] && rule.Head.Name != unauthorized && rule.Head.Name != dependsGate {
		return false
	}
	return slices.Contains(commonRules, fingerprint(rule))
}

func fingerprint(rule *syntax.Rule) string {
	digest := sha256.Sum256([]byte(syntax.Print(rule)))
	return hex.EncodeToString(digest[:8])
}

// The fingerprints of the rules in SASY 0.5.
var commonRules = []string{
	"c0b0e3b368f02dc0", // CurrentDependsPolicyRelevant
	"893134a0d264923a", // Unauthorized
	"8b35c45f2a8a1a8d", // QueriesHost
	"8d381a0270797c3e", // IsTool
	"50e71477841ad80f", // IsToolCall
	"948e1b1694a368b6", // CurrentDepends
	"010179744ed6fe8a", // CurrentDepends
	"d7a2fc1c26058cc7", // ReachableFrom
	"da8d81a05c12a937", // ReachableFrom
	"2d03aa91e33f903d", // ToolResultField
	"85693e916085fca1", // UnattributedInput
	"15f4d504c89dea8d", // UnattributedInput
	"9cc8db8649deea2d", // DependsOnUnattributedInput
	"e64ce43121ca24ea", // UnattributedInputOrigin
	"1cd1d3f1516c1f37", // HasPrincipal
	"1d36e6277830c941", // HasRole
	"ec5d51f47b6972e1", // Authorized
}
