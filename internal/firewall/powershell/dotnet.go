package powershell

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// equivalent returns the cmdlet that does what a .NET method does, and the parameters that
// the method's arguments stand for. "-name" is a switch.
func equivalent(class, name string) string {
	is := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	switch class = class[strings.LastIndexByte(class, '.')+1:]; {
	case class == "directory" && name == "delete":
		return "Remove-Item path recurse"
	case name == "deletedirectory", name == "deletefolder":
		return "Remove-Item path -recurse"
	case class == "file" && name == "delete", name == "deletefile":
		return "Remove-Item path"
	case class == "file" && is("read", "openread", "opentext"), class == "streamreader" && name == "new":
		return "Get-Content path"
	case class == "file" && is("write", "create", "openwrite"), class == "streamwriter" && name == "new":
		return "Set-Content path value"
	case class == "file" && is("append"):
		return "Add-Content path value"
	case class == "file" && name == "copy", is("copyfile", "copydirectory", "copyfolder"):
		return "Copy-Item path destination -recurse"
	case oneOf(class, "file", "directory") && name == "move":
		return "Move-Item path destination"
	case class == "directory" && is("get", "enumerate") && strings.HasSuffix(name, "s"):
		return "Get-ChildItem path filter"
	case oneOf(class, "fileinfo", "directoryinfo") && name == "new", class == "path" && name == "getfullpath":
		return "Resolve-Path path"
	case class == "zipfile" && name == "createfromdirectory":
		return "Compress-Archive path destinationpath"
	case class == "zipfile" && name == "extracttodirectory":
		return "Expand-Archive path destinationpath"
	case class == "process" && name == "start", name == "shellexecute":
		return "Start-Process filepath argumentlist"
	case class == "registry" && name == "setvalue":
		return "Set-ItemProperty path name value"
	case class == "dns" && is("gethostaddresses", "gethostentry", "gethostbyname", "resolve"):
		return "Resolve-DnsName name"
	case oneOf(class, "tcpclient", "udpclient") && oneOf(name, "new", "connect"):
		return "Test-NetConnection computername port"
	case is("downloadfile"):
		return "Invoke-WebRequest uri outfile"
	case is("downloadstring", "downloaddata", "getstringasync", "getbytearrayasync", "getstreamasync", "getasync"),
		class == "webclient" && name == "openread", strings.HasSuffix(class, "webrequest") && is("create"):
		return "Invoke-WebRequest uri"
	case is("uploadfile"):
		return "Invoke-WebRequest uri infile infile"
	case is("uploadstring", "uploaddata", "uploadvalues", "postasync", "putasync", "patchasync"):
		return "Invoke-WebRequest uri body body"
	}
	return ""
}

func (ps *process) method(n *node) objects {
	owner, name := ps.eval(n.kids[0]), ps.eval(n.kids[1]).join("")
	args := make([]objects, len(n.kids)-2)
	for i, arg := range n.kids[2:] {
		args[i] = ps.eval(arg)
	}
	if !name.Known() {
		ps.sys.Unreadable("a method whose name is computed")
	}
	lower := strings.ToLower(name.Text)
	if oneOf(lower, "add", "addrange", "append", "appendline") { // the owner holds it from now on
		if len(args) == 2 {
			ps.assign(tree(member, "", n.kids[0], tree(literal, args[0].join("").Text)), args[1:])
		} else {
			ps.assign(n.kids[0], []objects{slices.Concat(owner, slices.Concat(args...))})
		}
		return nil
	}
	if lower == "reverse" && len(args) == 1 { // in place
		ps.assign(n.kids[2], []objects{ps.veiled("reversed", shell.Decoded, args[0])})
	}
	return ps.call(owner, lower, args)
}

// call follows a method. Its name is in lower case, and "new" for a constructor.
func (ps *process) call(owner objects, name string, args []objects) objects {
	var class string
	if len(owner) > 0 {
		class = owner[0].class
	}
	if cmdlet := strings.Fields(equivalent(class, name)); len(cmdlet) > 0 {
		var words []word
		for i, parameter := range cmdlet[1:] {
			if flag, ok := strings.CutPrefix(parameter, "-"); ok {
				words = append(words, word{name: flag, values: ps.variable("true")})
			} else if i < len(args) && args[i] != nil {
				words = append(words, word{name: parameter, values: args[i]})
			}
		}
		if headers, ok := ps.property(owner, "headers"); ok {
			words = append(words, word{name: "headers", values: headers})
		}
		return ps.dispatch(shell.Literal(cmdlet[0]), words, nil)
	}
	all := slices.Concat(args...)
	first := all[:min(1, len(all))].join("")
	if out, ok := ps.static(class[strings.LastIndexByte(class, '.')+1:]+"."+name, first, all); ok {
		return out
	}
	switch name {
	case "new":
		made := ps.unknown(class, all)
		made[0].class = class
		return made
	case "invoke", "invokereturnasis":
		if len(owner) == 1 && owner[0].block != nil {
			return ps.invoke(owner[0].block, positional(args), nil)
		} else if len(owner) == 1 && owner[0].entries != nil && class == methodClass {
			return ps.call(owner[0].entries[0].values, owner[0].entries[0].name, args)
		} else if class == reflectedClass {
			ps.sys.Unreadable("a method that is called by reflection")
		}
	case "getmethod", "getmethods":
		return objects{{Value: shell.Unknown(name), class: reflectedClass}}
	case "invokescript", "addscript", "newscriptblock":
		return ps.run(first, nil, nil)
	case "run", "exec": // of WScript.Shell
		if class == "wscript.shell" {
			return ps.program(shell.Literal("cmd"), positional([]objects{text("/c"), one(first)}), nil)
		}
	case "foreach":
		return ps.forEach(positional(args), owner)
	case "where":
		return ps.where(positional(args), owner)
	case "delete":
		if class == "" || strings.HasSuffix(class, "info") {
			return ps.call(objects{{class: "directory"}}, name, append([]objects{owner}, args...))
		}
	case "kill":
		return ps.dispatch(shell.Literal("Stop-Process"), nil, owner)
	case "tostring", "trim", "trimend", "trimstart", "tolower", "toupper", "tochararray", "getenumerator", "readtoend", "getresult", "getawaiter":
		return owner
	case "replace":
		if len(all) == 2 && owner.join("").Known() {
			return one(ps.replace(owner.join(" "), first.Text, all[1].Value))
		}
	case "getstring":
		if len(all) > 0 && all[0].class == numberClass {
			return one(ps.cast("char[]", all).join(""))
		}
		return all
	case "getbytes":
		return all
	case "contains", "startswith", "endswith", "equals", "exists":
		return ps.unknown("test")
	}
	if inputs := slices.Concat(owner, all); slices.ContainsFunc(inputs, isKnownText) && (len(owner) == 0 || owner[0].Known() || class != "") {
		return ps.veiled(name, shell.Computed, inputs) // text in the script that is rewritten could be any command
	}
	return ps.unknown(name, owner, all)
}

func isKnownText(o object) bool { return o.Known() && o.class == "" }

// The classes of a method that is named but not yet called, and of one that reflection found.
const (
	methodClass    = "psmethod"
	reflectedClass = "methodinfo"
)

// static follows the methods of types that compute a value.
func (ps *process) static(name string, first shell.Value, all objects) (objects, bool) {
	switch name {
	case "path.combine", "path.join":
		return one(all.join("/")), true
	case "path.gettemppath":
		return ps.binary("+", ps.variable("env:temp"), text("/")), true
	case "path.gettempfilename":
		return ps.dispatch(shell.Literal("New-TemporaryFile"), nil, nil), true
	case "environment.getenvironmentvariable":
		return ps.variable("env:" + strings.ToLower(first.Text)), true
	case "environment.getenvironmentvariables":
		return ps.program(shell.Literal("printenv"), nil, nil), true
	case "environment.setenvironmentvariable":
		if len(all) > 1 {
			ps.set("env:"+strings.ToLower(first.Text), all[1:2])
		}
		if len(all) > 2 && !strings.Contains(strings.ToLower(all[2].Text), "process") {
			ps.program(shell.Literal("setx"), []word{{values: all[:2]}}, nil)
		}
		return nil, true
	case "environment.getfolderpath":
		return ps.specialFolder(strings.ToLower(first.Text)), true
	case "environment.expandenvironmentvariables":
		return ps.program(shell.Literal("cmd"), positional([]objects{text("/c"), one(first.With("echo " + first.Text))}), nil), true
	case "string.concat":
		return one(all.join("")), true
	case "string.join", "string.format":
		return ps.joinOrFormat(name, all), true
	case "convert.frombase64string", "convert.fromhexstring":
		return ps.veiled("decoded", shell.Decoded, all), true
	case "scriptblock.create":
		if block := ps.compile(first); block != nil {
			return ps.block(block), true
		}
		return nil, true
	case "assembly.load":
		ps.sh.Readable(first)
	}
	return nil, false
}

func (ps *process) joinOrFormat(name string, args objects) objects {
	first, rest := args[:min(1, len(args))], args[min(1, len(args)):]
	if name == "string.join" {
		return ps.binary("-join", rest, first)
	}
	return ps.binary("-f", first, rest)
}

func (ps *process) specialFolder(name string) objects {
	switch name {
	case "userprofile":
		return ps.variable("home")
	case "applicationdata":
		return ps.variable("env:appdata")
	case "localapplicationdata":
		return ps.variable("env:localappdata")
	case "windows", "system":
		return ps.variable("env:windir")
	case "programfiles":
		return ps.variable("env:programfiles")
	case "startup", "commonstartup":
		return text("~/AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup")
	case "personal":
		name = "documents"
	}
	return text("~/" + strings.TrimPrefix(name, "my"))
}

// property returns what the script itself has stored under a name.
func (ps *process) property(owner objects, name string) (out objects, found bool) {
	for _, o := range owner {
		values, ok := o.entry(name)
		out, found = append(out, values...), found || ok
	}
	return out, found
}

// member follows a property. A file stands for its path, so the properties that lead to one are known.
func (ps *process) member(owner objects, property shell.Value) (out objects) {
	name := strings.ToLower(property.Text)
	if values, ok := ps.property(owner, name); ok {
		return values
	}
	for _, o := range owner {
		file := Slashed(o.Value)
		switch {
		case strings.HasSuffix(o.class, "specialfolder"), strings.HasSuffix(o.class, "variabletarget"):
			o = object{Value: property}
		case o.class == "environment" && name == "currentdirectory":
			o = text(ps.sh.Dir)[0]
		case equivalent(o.class, name) != "":
			o = object{Value: shell.Unknown(name), class: methodClass, entries: []word{{name: name, values: objects{o}}}}
		case o.class == commandClass && oneOf(name, "source", "path", "definition") && !strings.ContainsAny(file.Text, "/*"):
			o = object{Value: file.With("/usr/bin/" + file.Text)} // wherever it is, it is outside the workspace
		case oneOf(name, "fullname", "path", "pspath", "providerpath", "source", "value", "values"), o.Known() && strings.HasSuffix(o.Text, "profile.ps1"):
		case oneOf(name, "parent", "directory", "directoryname", "psparentpath") && o.Known():
			o.Value = file.With(file.Text + "/..")
		case name == "root":
			o = text("/")[0]
		case name == "name" && o.Known():
			o.Value = file.With(path.Base(file.Text))
		case oneOf(name, "count", "length", "statuscode", "lastwritetime"):
			o = ps.unknown(name)[0]
		default:
			o = ps.unknown(name, objects{o})[0]
		}
		out = append(out, o)
	}
	return out
}
