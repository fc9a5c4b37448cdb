package powershell

import (
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// Command is one command of a pipeline.
type Command struct {
	// Name is in lower case, and the cmdlet's own if Spelled is an alias.
	Name, Spelled string
	// Input is what the stage before it yields.
	Input []shell.Value

	words []word
}

// Args returns the arguments as a program would receive them.
func (c Command) Args() (args []shell.Value) {
	for _, w := range c.words {
		args = append(args, w.spelled()...)
	}
	return args
}

// Binding holds a command's arguments under the first name of each parameter.
type Binding struct {
	// Unknown lists the parameters that the signature lacks.
	Unknown []string
	// Extra holds the values for which no parameter was left.
	Extra []shell.Value

	objects map[string]objects
}

// common lists the parameters that any cmdlet may have.
const common = ` force whatif|wi confirm|cf verbose|vb debug|db passthru erroraction|ea= warningaction|wa= errorvariable|ev=
	outvariable|ov= informationaction= progressaction= encoding= credential=`

// Bind sorts the arguments by a signature, which lists parameters in lower case. Each is its
// names, joined by "|", and a mark: "=" if it takes a value, "*" if that may also be given by
// position, "+" if it takes all the remaining positions, and none for a switch. A shortened
// name means the first parameter that it fits.
func (c Command) Bind(signature string) Binding {
	b := Binding{objects: map[string]objects{}}
	parameters := strings.Fields(signature + common)
	var loose []objects
	for i := 0; i < len(c.words); i++ {
		w := c.words[i]
		if w.name == "" {
			loose = append(loose, w.values)
			continue
		}
		parameter := lookup(parameters, strings.ToLower(w.name))
		name, mark := firstName(parameter)
		switch {
		case parameter == "":
			b.Unknown = append(b.Unknown, w.name)
			loose = append(loose, w.values)
		case mark == "":
			if w.values == nil || !oneOf(strings.ToLower(w.values.join("").Text), "false", "0", "") && (name != "whatif" || w.values.join("").Known()) {
				b.objects[name] = text("true")
			}
		default:
			if w.values == nil && i+1 < len(c.words) && c.words[i+1].name == "" {
				i++
				w = c.words[i]
			}
			b.objects[name] = append(b.objects[name], w.values...)
		}
	}
	loose = slices.DeleteFunc(loose, func(values objects) bool { return values == nil })
	for _, parameter := range parameters {
		if name, mark := firstName(parameter); len(loose) > 0 && mark == "*" && !b.Has(name) {
			b.objects[name], loose = loose[0], loose[1:]
		} else if len(loose) > 0 && mark == "+" {
			b.objects[name], loose = append(b.objects[name], slices.Concat(loose...)...), nil
		}
	}
	b.Extra = slices.Concat(loose...).values()
	return b
}

func lookup(parameters []string, given string) (found string) {
	for _, parameter := range parameters {
		for name := range strings.SplitSeq(strings.TrimRight(parameter, "=*+"), "|") {
			if name == given {
				return parameter
			} else if found == "" && strings.HasPrefix(name, given) {
				found = parameter
			}
		}
	}
	return found
}

func firstName(parameter string) (name, mark string) {
	names := strings.TrimRight(parameter, "=*+")
	name, _, _ = strings.Cut(names, "|")
	return name, parameter[len(names):]
}

// Has reports whether a parameter was given, and a switch was not turned off.
func (b Binding) Has(name string) bool { return len(b.objects[name]) > 0 }

// Values returns a parameter's values. Each entry of a hashtable is one, as "key: value".
func (b Binding) Values(name string) (values []shell.Value) {
	for _, o := range b.objects[name] {
		if o.entries == nil {
			values = append(values, o.Value)
		}
		for _, e := range o.entries {
			values = append(values, table([]word{e}).Value)
		}
	}
	return values
}

// Text returns a parameter's values as one text.
func (b Binding) Text(name string) string { return b.objects[name].join(" ").Text }

var aliases = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	for entry := range strings.FieldsSeq(`remove-item=rm,ri,del,erase,rd,rmdir copy-item=cp,cpi,copy move-item=mv,mi,move rename-item=ren,rni
		get-childitem=ls,dir,gci get-item=gi get-content=cat,gc,type set-content=sc add-content=ac clear-content=clc clear-item=cli new-item=ni,md,mkdir
		set-item=si set-itemproperty=sp get-itemproperty=gp remove-itemproperty=rp invoke-item=ii resolve-path=rvpa convert-path=cvpa
		set-location=cd,chdir,sl push-location=pushd pop-location=popd get-location=pwd,gl write-output=echo,write tee-object=tee
		foreach-object=%,foreach where-object=?,where select-object=select sort-object=sort measure-object=measure group-object=group
		select-string=sls format-table=ft format-list=fl get-member=gm get-unique=gu out-host=oh export-csv=epcsv import-csv=ipcsv
		invoke-expression=iex invoke-command=icm invoke-webrequest=iwr,curl,wget invoke-restmethod=irm start-process=saps,start start-job=sajb
		get-process=ps,gps stop-process=kill,spps stop-service=spsv start-sleep=sleep get-command=gcm get-history=h,ghy import-module=ipmo
		set-variable=sv,set new-variable=nv get-variable=gv set-alias=sal new-alias=nal test-netconnection=tnc get-clipboard=gcb get-wmiobject=gwmi
		get-ciminstance=gcim`) {
		cmdlet, names, _ := strings.Cut(entry, "=")
		for name := range strings.SplitSeq(names, ",") {
			all[name] = cmdlet
		}
	}
	return all
})

// cmdletOf returns what a built-in alias stands for, and any other name as it is.
func cmdletOf(name string) string {
	if cmdlet, ok := aliases()[name]; ok {
		return cmdlet
	}
	return name
}

// IsAlsoProgram reports whether an alias means a program or a builtin of bash on some systems.
func IsAlsoProgram(name string) bool {
	return oneOf(name, "rm", "rmdir", "cp", "mv", "ls", "dir", "cat", "type", "sc", "mkdir", "cd", "pushd", "popd", "pwd", "echo", "write", "tee",
		"where", "select", "sort", "curl", "wget", "start", "ps", "kill", "sleep", "set")
}

// IsCmdletName reports whether a name in lower case has a cmdlet's form, and one of the usual verbs.
func IsCmdletName(name string) bool {
	verb, noun, _ := strings.Cut(name, "-")
	return noun != "" && !strings.ContainsAny(noun, `-./\`) && oneOf(verb, "add", "clear", "compare", "compress", "connect", "convert", "convertfrom",
		"convertto", "copy", "disable", "dismount", "enable", "enter", "expand", "export", "find", "foreach", "format", "get", "grant", "group", "import",
		"initialize", "install", "invoke", "join", "measure", "mount", "move", "new", "out", "pop", "publish", "push", "read", "receive", "register",
		"remove", "rename", "reset", "resolve", "restart", "restore", "revoke", "save", "select", "send", "set", "show", "sort", "split", "start", "stop",
		"tee", "test", "unblock", "uninstall", "unregister", "update", "wait", "where", "write")
}
