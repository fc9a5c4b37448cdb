package shell

// The readers of other shells' languages keep their folder, environment and limits in a Shell.

// Admit reports whether code in another language can be followed, and tells the System if not.
func (sh *Shell) Admit(code Value) bool {
	if len(code.Text) > maxCodeBytes {
		sh.giveUp(errTooLong)
	}
	if !sh.Readable(code) || !sh.Spend(len(code.Text)) {
		return false
	}
	sh.adoptHoles(code)
	return true
}

// Source returns a piece of admitted code as a value, with the taints of its holes.
func (sh *Shell) Source(text string) Value { return sh.literal(text) }
