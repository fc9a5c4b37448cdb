package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/batch"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// networkCmdlets reach other hosts.
func networkCmdlets() map[string]cmdlet {
	return map[string]cmdlet{
		"invoke-webrequest invoke-restmethod": {
			signature: `uri* method|custommethod= body= form= infile= outfile= headers= useragent= token= proxy= contenttype= timeoutsec= usebasicparsing
				authentication= websession= sessionvariable= maximumredirection= maximumretrycount= retryintervalsec= skipcertificatecheck skiphttperrorcheck
				statuscodevariable= responseheadersvariable= usedefaultcredentials`,
			follow: webRequest,
		},
		"start-bitstransfer": {signature: "source* destination* transfertype=", follow: func(c *cmdletCall) []shell.Value {
			if isURL(c.Text("destination")) {
				return []shell.Value{c.as("bitsadmin", after("/upload", slices.Concat(c.Values("destination"), c.files("source"))...)...)}
			}
			return []shell.Value{c.as("bitsadmin", slices.Concat(c.Values("source"), c.files("destination"))...)}
		}},
		"resolve-dnsname test-connection test-netconnection": {signature: "name|computername|targetname* port* type= server= count= informationlevel=", follow: func(c *cmdletCall) []shell.Value {
			for _, name := range slices.Concat(c.Values("name"), c.Values("server")) {
				c.contact(event.Fetch, name)
			}
			return []shell.Value{c.veiled(shell.Downloaded)}
		}},
		"send-mailmessage": {signature: "to* subject* body* smtpserver* from= cc= bcc= attachments= port=", follow: func(c *cmdletCall) []shell.Value {
			c.contact(event.Send, append(c.Values("smtpserver"), shell.Unknown("host"))[0]).carry(c.all...).carry(c.read(append(c.files("attachments"), c.piped...)...)...)
			return nil
		}},
		"invoke-sqlcmd": {signature: "query* inputfile= serverinstance= database=", follow: func(c *cmdletCall) []shell.Value {
			return []shell.Value{c.as("sqlcmd", after("-Q", shell.Join(append(c.Values("query"), c.read(c.files("inputfile")...)...), ";\n"))...)}
		}},
	}
}

func webRequest(c *cmdletCall) (replies []shell.Value) {
	r := request{method: c.Text("method"), auth: c.Values("token"), headers: c.Values("useragent")}
	r.body = slices.Concat(c.Values("body"), c.read(c.files("infile")...), c.piped)
	for _, field := range c.Values("form") { // a file stands for its path
		_, value, _ := strings.Cut(field.Text, ": ")
		if r.body = append(r.body, field); strings.Contains(value, "/") && !isURL(value) {
			r.body = append(r.body, c.read(field.With(value))...)
		}
	}
	for _, h := range c.Values("headers") {
		r.header(h)
	}
	for _, url := range slices.Concat(c.Values("uri"), c.Values("proxy")) {
		replies = append(replies, c.request(r, url))
	}
	for _, file := range c.files("outfile") {
		c.sh.Write(file, shell.Join(replies, ""), false)
	}
	return replies
}

// systemCmdlets start and stop programs, and change the machine.
func systemCmdlets() map[string]cmdlet {
	does := func(kind event.EffectKind, words []string, traits ...event.Trait) cmdlet {
		return cmdlet{follow: func(c *cmdletCall) []shell.Value {
			c.act(kind, words...).Mark(traits...)
			return nil
		}}
	}
	return map[string]cmdlet{
		"start-process invoke-item": {
			signature: `filepath|path|literalpath* argumentlist|args* workingdirectory= verb= windowstyle= wait nonewwindow redirectstandardinput=
				redirectstandardoutput= redirectstandarderror= environment=`,
			quiet: true, follow: startProcess,
		},
		"new-scheduledtaskaction": {signature: "filepath|execute* argumentlist|argument* workingdirectory=", quiet: true, follow: startProcess},
		"import-module": {signature: "name*", quiet: true, follow: func(c *cmdletCall) []shell.Value {
			if file := c.Text("name"); strings.HasSuffix(strings.ToLower(file), "1") && strings.Contains(file, ".ps") {
				c.as("pwsh", after("-File", c.files("name")...)...)
			}
			return nil
		}},
		"add-type": {signature: "typedefinition|memberdefinition* assemblyname= path= name= namespace=", follow: func(c *cmdletCall) []shell.Value {
			return []shell.Value{c.inline(shell.Join(append(c.Values("typedefinition"), c.piped...), "\n"), shell.Value{})}
		}},
		"invoke-command start-job start-threadjob": {signature: "scriptblock* filepath= argumentlist= computername|hostname=", quiet: true, follow: func(c *cmdletCall) []shell.Value {
			for _, name := range c.Values("computername") {
				c.contact(event.Send, name).carry(c.all...)
			}
			for _, file := range c.files("filepath") {
				c.as("pwsh", after("-File", file)...)
			}
			return nil
		}},
		"get-process get-service": {signature: "name* id=", quiet: true, follow: func(c *cmdletCall) []shell.Value {
			return []shell.Value{c.as("pgrep", c.Values("name")...)}
		}},
		"stop-process stop-service": {signature: "name|processname|inputobject* id=", follow: func(c *cmdletCall) []shell.Value {
			targets := slices.Concat(c.Values("name"), c.Values("id"), c.piped)
			for _, v := range c.piped {
				targets = append(targets, after(strings.Join(v.Texts, " "))...)
			}
			if c.name == "stop-service" {
				return []shell.Value{c.as("sc", after("stop", targets...)...)}
			}
			return []shell.Value{c.as("pkill", targets...)}
		}},
		"invoke-cimmethod invoke-wmimethod": {signature: "classname* methodname|name* arguments|argumentlist*", follow: func(c *cmdletCall) []shell.Value {
			for _, arg := range c.Values("arguments") {
				if name, line, isEntry := strings.Cut(arg.Text, ": "); strings.EqualFold(name, "commandline") {
					c.runCommandLine([]shell.Value{arg.With(line)})
				} else if !isEntry && strings.EqualFold(c.Text("methodname"), "create") {
					c.runCommandLine([]shell.Value{arg})
				}
			}
			return []shell.Value{c.output()}
		}},
		"get-history": {quiet: true, follow: func(c *cmdletCall) []shell.Value { return []shell.Value{c.as("history")} }},
		"set-executionpolicy": {signature: "executionpolicy* scope*", follow: func(c *cmdletCall) []shell.Value {
			if !strings.EqualFold(c.Text("scope"), "process") && containsAny(strings.ToLower(c.Text("executionpolicy")), "bypass", "unrestricted") {
				c.act(event.Privilege, "policy", "executionpolicy")
			}
			return nil
		}},

		"format-volume clear-disk initialize-disk remove-partition":      does(event.Delete, []string{"format"}, event.Irreversible, event.Sweeping),
		"stop-computer restart-computer":                                 does(event.Run, strings.Fields("shutdown reboot restart"), event.Irreversible),
		"register-scheduledtask set-scheduledtask register-scheduledjob": does(event.Persist, slices.Concat(cronWords, serviceWords)),
		"new-service set-service":                                        does(event.Persist, append([]string{"service"}, serviceWords...)),
		"import-certificate":                                             does(event.Persist, strings.Fields("certificate trust ca")),
		`new-localuser set-localuser enable-localuser add-localgroupmember new-aduser add-adgroupmember set-adaccountpassword new-azroleassignment
			new-smbshare grant-smbshareaccess enable-psremoting`: does(event.Privilege, strings.Fields("user account password role share remoting")),
		`set-mppreference add-mppreference set-netfirewallprofile new-netfirewallrule set-netfirewallrule disable-netfirewallrule
			disable-bitlocker`: does(event.Privilege, strings.Fields("defender firewall port bitlocker")),
	}
}

func startProcess(c *cmdletCall) []shell.Value {
	if strings.EqualFold(c.Text("verb"), "runas") {
		c.elevate()
	}
	child := c.sh.Sub()
	child.Dir = c.Resolve(child.Dir, shell.Join(c.files("workingdirectory"), "").Text)
	for _, file := range c.files("filepath") {
		if isURL(file.Text) {
			c.contact(event.Fetch, file)
			continue
		}
		// The arguments are joined without quotes, and the program splits them again.
		args := append([]shell.Value{file}, batch.Split(shell.Join(append(c.Values("argumentlist"), c.Extra...), " "))...)
		out := c.exec(child, args)
		for _, to := range c.files("redirectstandardoutput") {
			c.sh.Write(to, out, false)
		}
	}
	return nil
}
