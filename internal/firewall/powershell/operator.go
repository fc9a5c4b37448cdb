package powershell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// Text is worked out where scripts commonly build a path or a command. Other results are unknown.

func (ps *process) unary(operator string, operand objects) objects {
	switch operator {
	case "-join":
		return one(operand.join(""))
	case "-split":
		return ps.binary("-split", operand, text(`\s+`))
	case "-not", "!":
		return ps.unknown("test")
	}
	return ps.unknown("number", operand)
}

func (ps *process) binary(operator string, left, right objects) objects {
	l, r := left.join(" "), right.join(" ")
	switch operator {
	case "+":
		switch {
		case len(left) != 1 || len(right) > 1:
			return slices.Concat(left, right)
		case left[0].class == tableClass && len(right) == 1:
			return objects{table(slices.Concat(left[0].entries, right[0].entries))}
		case left[0].class != numberClass:
			return one(shell.Join([]shell.Value{l, r}, ""))
		}
	case "??", "?":
		if ps.choice.Pick(2) == 0 && len(left) > 0 {
			return left
		}
		return right
	case "-join":
		if ps.sh.Spend(len(left) * len(r.Text)) {
			return one(left.join(r.Text))
		}
	case "-f":
		for i, arg := range right {
			l = ps.replace(l, "{"+strconv.Itoa(i)+"}", arg.Value)
		}
		return one(l)
	case "-as":
		return left
	case "-replace", "-split":
		return ps.byPattern(operator, left, right)
	case "-match":
		ps.set("matches", ps.unknown("matches", left))
		fallthrough
	case "-eq", "-like", "-notmatch", "-notlike", "-ne":
		return ps.unknown("test", left) // of a list, these return the members that pass
	case "-bxor":
		return ps.veiled("xor", shell.Decoded, left, right)
	case "..", "-and", "-or", "-gt", "-ge", "-lt", "-le", "-in", "-notin", "-contains", "-notcontains", "-is", "-isnot":
		return ps.unknown("test")
	}
	return ps.unknown("number", left, right)
}

func (ps *process) replace(in shell.Value, old string, with shell.Value) shell.Value {
	n := strings.Count(in.Text, old)
	if old == "" || !ps.sh.Spend(len(in.Text)+n*len(with.Text)) {
		return in
	}
	return shell.Value{Text: strings.ReplaceAll(in.Text, old, with.Text), Taint: in.Plus(with.Taint)}
}

// byPattern follows -replace and -split.
func (ps *process) byPattern(operator string, left, right objects) (out objects) {
	if len(right) == 0 || len(right[0].Text) > 256 || !left.join("").Known() || !right[0].Known() {
		return ps.veiled("text", shell.Computed, left, right[min(1, len(right)):])
	}
	pattern, err := regexp.Compile("(?i)" + right[0].Text)
	with := right[1:].join("")
	if err != nil || !ps.sh.Spend(4096+len(left.join("").Text)*(len(right[0].Text)+len(with.Text))) {
		return ps.veiled("text", shell.Computed, left, right)
	}
	for _, o := range left {
		if operator == "-replace" {
			out = append(out, object{Value: shell.Value{Text: pattern.ReplaceAllString(o.Text, with.Text), Taint: o.Plus(with.Taint)}})
			continue
		}
		for _, part := range pattern.Split(o.Text, -1) {
			out = append(out, object{Value: o.With(part)})
		}
	}
	return out
}

func (ps *process) cast(class string, operand objects) objects {
	switch class {
	case "void":
		return nil
	case "string":
		return one(operand.join(" "))
	case "char", "char[]":
		out := slices.Clone(operand)
		for i, o := range out {
			if code, err := strconv.ParseInt(o.Text, 0, 32); err == nil {
				out[i] = object{Value: o.With(string(rune(code)))}
			} else if !o.Known() && class == "char" {
				out[i] = ps.veiled("char", shell.Decoded, objects{o})[0]
			}
		}
		return out
	}
	return operand
}

func (ps *process) index(list, at objects) objects {
	key := at.join(" ").Text
	i, err := strconv.Atoi(key)
	switch {
	case len(list) == 1 && list[0].class == tableClass:
		return ps.member(list, at.join(" "))
	case len(list) == 1 && (len(at) > 1 || key != "0" && key != "-1" && list[0].Known() && !strings.ContainsAny(list[0].Text, "*\n")): // letters picked out of a text
		return ps.veiled("letters", shell.Decoded, list)
	case err == nil && i >= 0 && i < len(list):
		return list[i : i+1]
	}
	return list
}
