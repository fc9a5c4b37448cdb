package policy

import "time"

// SandboxTool starts the name of the tool under which the sandbox logs its blocks.
const SandboxTool = "sandbox:"

// Refusal is the memory of the record of such a block.
type Refusal struct {
	Profile string    `json:"profile"`
	Started time.Time `json:"started"` // the run
}
