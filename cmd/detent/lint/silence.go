package lint

import (
	"bytes"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// IgnoreCategory is the category of findings about //detent:ignore comments themselves.
const IgnoreCategory = "ignore"

// A silencer is a well-formed //detent:ignore comment.
type silencer struct {
	comment *ast.Comment
	check   string
	file    *token.File
	line    int // the line of code that it covers
	used    bool
}

func (p *pass) readSilencers() {
	for _, file := range p.files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				p.readSilencer(comment, group)
			}
		}
	}
}

func (p *pass) readSilencer(comment *ast.Comment, group *ast.CommentGroup) {
	if !strings.HasPrefix(comment.Text, "//detent:ignore") && !strings.HasPrefix(comment.Text, "// detent:ignore") {
		return
	}
	text, _, _ := strings.Cut(comment.Text[len("//"):], " // ")
	words := strings.Fields(text)
	if words[0] != "detent:ignore" {
		return
	}
	switch {
	case len(words) > 1 && !isCheck(words[1]):
		p.faultySilencer(comment, "this comment silences nothing: "+unknownCheck(words[1]))
	case len(words) < 3:
		p.faultySilencer(comment, "this comment silences nothing without a reason; write //detent:ignore CHECK REASON")
	default:
		file := p.fset.File(comment.Pos())
		line := file.Line(comment.Pos())
		if p.startsLine(file, comment.Pos()) {
			line = file.Line(group.End()) + 1
		}
		p.silencers = append(p.silencers, &silencer{comment: comment, check: words[1], file: file, line: line})
	}
}

func (p *pass) startsLine(file *token.File, pos token.Pos) bool {
	source, err := p.readFile(file.Name())
	if err != nil || len(source) != file.Size() {
		return false
	}
	before := source[:file.Offset(pos)]
	return len(bytes.TrimSpace(before[bytes.LastIndexByte(before, '\n')+1:])) == 0
}

func (p *pass) silenced(pos token.Pos) (found bool) {
	file := p.fset.File(pos)
	for _, s := range p.silencers {
		if s.check == p.check && s.file == file && s.line == file.Line(pos) {
			s.used, found = true, true
		}
	}
	return found
}

// reportIdleSilencers keeps a comment from outliving its finding and hiding the next one.
func (p *pass) reportIdleSilencers() {
	for _, s := range p.silencers {
		off := slices.Contains(p.settings.Disable, s.check) || s.check == "inject" && !p.mustInject()
		if !s.used && !off {
			p.faultySilencer(s.comment, "there is no "+s.check+" finding here to silence; remove the comment")
		}
	}
}

func (p *pass) faultySilencer(comment *ast.Comment, message string) {
	p.emit(analysis.Diagnostic{
		Pos: comment.Pos(), End: comment.End(), Category: IgnoreCategory, Message: message + " (" + IgnoreCategory + ")",
	})
}
