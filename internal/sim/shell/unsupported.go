package shell

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// checkExpansions refuses a word that the library would expand, wrongly, without a complaint.
func (p *process) checkExpansions(word *syntax.Word) error {
	for _, part := range word.Parts {
		if param, ok := part.(*syntax.ParamExp); ok && param.Exp != nil && param.Exp.Word != nil &&
			strings.HasSuffix(param.Exp.Op.String(), "+") && slices.ContainsFunc(param.Exp.Word.Parts, isQuoted) {
			return notImitated("quotes within ${name+word}")
		}
	}
	return p.checkOperandsIn(word)
}

func (p *process) checkOperandsIn(word *syntax.Word) (err error) {
	syntax.Walk(word, func(node syntax.Node) bool {
		if sum, ok := node.(*syntax.ArithmExp); ok && err == nil {
			err = p.checkOperands(sum)
		}
		_, runsLater := node.(*syntax.CmdSubst)
		return !runsLater
	})
	return err
}

func isQuoted(part syntax.WordPart) bool {
	switch part.(type) {
	case *syntax.DblQuoted, *syntax.SglQuoted:
		return true
	}
	return false
}

// checkOperands refuses a number or a variable that is no integer, which the library would take for 0.
func (p *process) checkOperands(sum *syntax.ArithmExp) (err error) {
	syntax.Walk(sum, func(node syntax.Node) bool {
		operand, ok := node.(*syntax.Word)
		if !ok {
			return true
		}
		value := operand.Lit()
		if param, ok := operand.Parts[0].(*syntax.ParamExp); ok && len(operand.Parts) == 1 &&
			param.Exp == nil && !param.Length {
			value = environment{p}.Get(param.Param.Value).String()
		}
		if syntax.ValidName(value) {
			value = p.variables[value].Str
		}
		if _, bad := strconv.ParseInt(strings.TrimSpace(value), 0, 64); bad != nil && value != "" {
			err = fmt.Errorf("arithmetic syntax error: %s is no integer", value)
		}
		return false
	})
	return err
}
