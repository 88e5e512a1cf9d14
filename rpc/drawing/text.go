package drawing

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/forebear-dev/forebear/internal/term"
)

// name stands for a node wherever an id, which a client chose, would need escaping.
func name(index int) string { return "n" + strconv.Itoa(index) }

const highlight = "#d92d20"

var fills = map[string]string{
	"system": "#f2f4f7", "user": "#e0eaff", "assistant": "#ffffff", "tool": "#e3f7f1", "external": "#fdead7",
	"allow": "#d1fadf", "ask": "#fef0c7", "deny": "#fee4e2",
}

func (n Node) lines() []string {
	head := strings.TrimSpace(term.Clip(n.ID, 40) + " " + n.Role)
	if n.Agent != "" {
		head += " (" + n.Agent + ")"
	}
	if n.Failed {
		head += ", failed"
	}
	lines := []string{head}
	for _, line := range []string{n.Tool, term.Clip(n.Text, 48), n.Condition} {
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// DOT is the drawing in Graphviz's language.
func (d *Drawing) DOT() string {
	// Graphviz reads backslash escapes and HTML entities even in a plain label.
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)
	var out strings.Builder
	out.WriteString("digraph forebear {\n  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n")
	onPath := fmt.Sprintf(", color=%q, penwidth=2", highlight)
	for i, node := range d.Nodes {
		fmt.Fprintf(&out, "  %s [label=\"%s\", fillcolor=%q%s];\n",
			name(i), escape.Replace(strings.Join(node.lines(), "\n")), fills[node.Role], when(node.OnPath, onPath))
	}
	for _, edge := range d.Edges {
		style := when(edge.OnPath, onPath) + when(edge.Skipped > 0, fmt.Sprintf(`, style=dashed, label="%d more"`, edge.Skipped))
		fmt.Fprintf(&out, "  %s -> %s%s;\n", name(edge.From), name(edge.To), when(style != "", " ["+strings.TrimPrefix(style, ", ")+"]"))
	}
	return out.String() + "}\n"
}

// Mermaid is the drawing as a Mermaid flowchart.
func (d *Drawing) Mermaid() string {
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	onPath := "stroke:" + highlight + ",stroke-width:2px"
	for i, node := range d.Nodes {
		lines := node.lines()
		for j, line := range lines {
			lines[j] = mermaidText(line)
		}
		fmt.Fprintf(&out, "  %s[\"%s\"]\n", name(i), strings.Join(lines, "<br>"))
		fmt.Fprintf(&out, "  style %s fill:%s,color:#101828%s\n", name(i), fills[node.Role], when(node.OnPath, ","+onPath))
	}
	for i, edge := range d.Edges {
		arrow := "-->"
		if edge.Skipped > 0 {
			arrow = fmt.Sprintf("-.->|%d more|", edge.Skipped)
		}
		fmt.Fprintf(&out, "  %s %s %s\n", name(edge.From), arrow, name(edge.To))
		out.WriteString(when(edge.OnPath, fmt.Sprintf("  linkStyle %d %s\n", i, onPath)))
	}
	return out.String()
}

// mermaidText spells punctuation as entity codes, since a label is read as HTML and Markdown. Mermaid looks
// for mathematics, icons and its own placeholders after decoding those, so a zero-width space breaks them up.
func mermaidText(text string) string {
	var out strings.Builder
	for _, r := range strings.NewReplacer("$", "$\u200b", ":fa-", ":\u200bfa-", "¶", "¶\u200b", "ﬂ", "ﬂ\u200b").Replace(text) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ,/…", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
