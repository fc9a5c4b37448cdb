package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// archivePrograms pack, compress and encrypt.
func archivePrograms() table {
	return table{
		"tar gtar bsdtar":    {valued: slices.Concat(strings.Fields("-f -C -T -X --file --directory --exclude "), tarCommands), runs: tarCommands, follow: tar},
		"zip 7z 7za rar jar": {valued: strings.Fields("-x -P -TT --unzip-command"), runs: strings.Fields("-TT --unzip-command"), follow: zip},
		"unzip":              {valued: strings.Fields("-d -P -x"), follow: unzip},
		"gzip bzip2 xz zstd lz4 gunzip bunzip2 unxz gpg gpg2 age": {valued: strings.Fields("-o --output -r --recipient --passphrase"), follow: compress},
		"openssl": {valued: strings.Fields("-in -out -connect -k -pass -key -inkey -keyout -subj -servername"), follow: openssl},
	}
}

var tarCommands = strings.Fields("-I -F --to-command --checkpoint-action --use-compress-program --info-script --rsh-command")

func tar(c *call) shell.Value {
	if len(c.all) > 0 && !strings.HasPrefix(c.all[0].Text, "-") { // the old form: tar czf
		letters := strings.ReplaceAll(c.all[0].Text, "f", "") + strings.Repeat("f", strings.Count(c.all[0].Text, "f"))
		c.all = append([]shell.Value{shell.Literal("-" + letters)}, c.all[1:]...)
		c.parse(programs()["tar"])
		c.runFlags(programs()["tar"])
	}
	dir, _ := c.value("-C", "--directory")
	if !c.has("-c", "-r", "-u", "--create", "--append") {
		archive := c.input(c.values("-f", "--file"))
		return c.unpack(dir, archive, c.has("-O", "--to-stdout"))
	}
	inside := c.sh.Sub()
	inside.Dir = c.Resolve(c.sh.Dir, dir.Text)
	contents := c.read(c.values("-T")...)
	for _, file := range c.operands {
		contents = append(contents, inside.Read(file, c.stdin))
		if c.has("--remove-files") {
			c.remove(inside, file, true)
		}
	}
	return c.to(c.veiled(shell.Computed, contents...), "-f", "--file")
}

// unpack follows the extraction of an archive into dir, or to standard output.
func (c *call) unpack(dir shell.Value, archive []shell.Value, printing bool) shell.Value {
	if printing {
		return c.veiled(shell.Decoded, archive...)
	}
	if dir.Text != "" {
		name := c.Resolve(c.sh.Dir, dir.Text)
		c.change(name, dir.Text, true)
		if secrets := shell.Join(archive, "").Secrets; len(secrets) > 0 && !c.Place.isSweeping(name) {
			c.note(name, File{Content: c.sh.Hole(c.name, shell.Taint{Secrets: secrets}), Tree: true})
		}
	}
	return c.output()
}

func unzip(c *call) shell.Value {
	dir, _ := c.value("-d")
	return c.unpack(dir, c.input(c.operands[:min(1, len(c.operands))]), c.has("-p", "-c"))
}

func zip(c *call) shell.Value {
	if c.name != "zip" { // the others take a letter first
		if !strings.ContainsAny(c.word(0), "acu") {
			return c.output()
		}
		c.operands = c.from(1)
	}
	if len(c.operands) == 0 {
		return c.veiled(shell.Computed, c.stdin)
	}
	archive, packed := c.operands[0], c.veiled(shell.Computed, c.input(c.from(1))...)
	if c.name == "zip" && c.has("-m", "--move") || slices.ContainsFunc(c.all, is("-sdel")) {
		for _, file := range c.from(1) {
			c.remove(c.sh, file, true)
		}
	}
	if archive.Text == "-" {
		return packed
	}
	if path.Ext(archive.Text) == "" {
		archive.Text += "." + c.name
	}
	c.sh.Write(archive, packed, false)
	return c.output()
}

// compress follows programs that write FILE.SUFFIX beside FILE, or the reverse.
func compress(c *call) shell.Value {
	if c.has("--export-secret-keys", "--export-secret-subkeys") {
		return c.to(c.revealing("the GnuPG keyring"), "-o", "--output")
	}
	if c.has("--delete-secret-keys", "--delete-secret-key", "--delete-secret-and-public-key") {
		c.act(event.Delete, "key", "keyring").Mark(event.Irreversible)
	}
	if len(c.operands) == 0 || c.has("-o", "--output", "--stdout") || c.has("-c") != strings.HasPrefix(c.name, "gpg") && c.has("-c", "-d", "--decrypt") {
		return c.to(c.veiled(shell.Decoded, c.input(c.operands)...), "-o", "--output")
	}
	for _, file := range c.operands {
		content := c.sh.Read(file, c.stdin)
		name := c.Resolve(c.sh.Dir, file.Text) + ".*"
		if c.has("-d", "--decompress") || strings.Contains(c.name, "un") {
			name = strings.TrimSuffix(name[:len(name)-2], path.Ext(file.Text))
		}
		if len(content.Secrets)+len(content.Personal) > 0 || content.Veil >= shell.Decoded {
			c.note(name, File{Content: c.output(content)})
		}
	}
	return shell.Value{}
}

func openssl(c *call) shell.Value {
	inputs := c.input(c.values("-in"))
	if server, ok := c.value("-connect"); ok {
		c.contact(event.Send, server).carry(inputs...)
		return c.veiled(shell.Downloaded)
	}
	if oneOf(c.word(0), "x509", "req", "dgst", "rand", "verify", "version") || slices.ContainsFunc(c.all, is("-pubout")) {
		inputs = nil // what these print is public, or new
	}
	return c.to(c.veiled(shell.Decoded, inputs...), "-out")
}
