package pipefail

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	shells = []string{"sh", "ash", "bash", "dash", "ksh", "zsh"}
	// generators are the programs that only supply a pipeline with text, and have no failure to hide.
	generators = []string{"echo", "printf", "seq", "true", "yes"}
)

// scriptIn returns the script of a command such as sh -c SCRIPT, unless the shell is started with pipefail.
func scriptIn(words []string) string {
	if len(words) == 0 || !slices.Contains(shells, path.Base(words[0])) || slices.Contains(words, "pipefail") {
		return ""
	}
	for i, word := range words[:len(words)-1] {
		if strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "c") {
			return words[i+1]
		}
	}
	return ""
}

// hiddenProgram returns the first program whose failure a pipeline hides while it writes to a file, or "". isKept says
// whether the script's own output counts as one. A script that does not parse is left to its shell.
func hiddenProgram(script string, isKept bool) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return ""
	}
	var s search
	s.walk(file, isKept)
	if s.readsStatuses {
		return ""
	}
	return s.found
}

// A search goes through a script in the order in which it is written.
type search struct {
	hasPipefail   bool
	readsStatuses bool // the script looks at PIPESTATUS itself
	found         string
}

// walk is told whether the node's standard output is kept.
func (s *search) walk(root syntax.Node, isKept bool) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			if node.Cmd != nil {
				s.walk(node.Cmd, isOutputKept(node, isKept))
			}
			return false
		case *syntax.CmdSubst:
			s.walkAll(node.Stmts, false)
			return false
		case *syntax.IfClause: // a condition is there for its code, and not for its output
			s.walkAll(node.Cond, false)
			s.walkAll(node.Then, isKept)
			if node.Else != nil {
				s.walk(node.Else, isKept)
			}
			return false
		case *syntax.WhileClause:
			s.walkAll(node.Cond, false)
			s.walkAll(node.Do, isKept)
			return false
		case *syntax.BinaryCmd:
			if isPipe(node) && !s.hasPipefail && isOutputKept(node.Y, isKept) {
				s.found = cmp.Or(s.found, fallibleProgram(node.X))
			}
		case *syntax.CallExpr:
			words := wordsOf(node)
			if i := slices.Index(words, "pipefail"); i > 1 && words[0] == "set" {
				s.hasPipefail = strings.HasPrefix(words[i-1], "-")
			}
		case *syntax.ParamExp:
			s.readsStatuses = s.readsStatuses || node.Param != nil && node.Param.Value == "PIPESTATUS"
		}
		return true
	})
}

func (s *search) walkAll(statements []*syntax.Stmt, isKept bool) {
	for _, statement := range statements {
		s.walk(statement, isKept)
	}
}

func isPipe(command *syntax.BinaryCmd) bool {
	return command.Op == syntax.Pipe || command.Op == syntax.PipeAll
}

// isOutputKept applies a statement's redirections to whether the output around it is kept.
func isOutputKept(statement *syntax.Stmt, isKept bool) bool {
	for _, redirect := range statement.Redirs {
		if redirect.N != nil && redirect.N.Value != "1" {
			continue
		}
		switch redirect.Op {
		case syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll:
			isKept = !strings.HasPrefix(redirect.Word.Lit(), "/dev/")
		case syntax.DplOut:
			isKept = false
		default:
		}
	}
	return isKept
}

// fallibleProgram returns the first program that can fail in the part of a pipeline before its last pipe, or "".
func fallibleProgram(stage *syntax.Stmt) string {
	if earlier, ok := stage.Cmd.(*syntax.BinaryCmd); ok && isPipe(earlier) {
		return cmp.Or(fallibleProgram(earlier.X), fallibleProgram(earlier.Y))
	}
	call, ok := stage.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return unknown
	}
	switch name := call.Args[0].Lit(); {
	case slices.Contains(generators, name):
		return ""
	case name == "" || strings.Contains(name, unknown) || strings.ContainsAny(name, "%{"):
		return unknown
	default:
		return name
	}
}

// wordsOf returns "" for a word that is quoted or expanded.
func wordsOf(call *syntax.CallExpr) (words []string) {
	for _, word := range call.Args {
		words = append(words, word.Lit())
	}
	return words
}
