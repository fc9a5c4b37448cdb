package store

import (
	"crypto/sha256"
	"fmt"

	"github.com/cordon/cordon/internal/firewall/redact"
)

// StoredEndUser returns an end user's ID as records hold it: unchanged, or as a hash if it
// looks like a secret or fits no column. Filters and Erase take either form. The hash has
// no key, so that an erasure needs none.
func StoredEndUser(id string) string {
	if id == "" || label(id) == id && redact.New(nil).Text(id) == id {
		return id
	}
	return hashedEndUser(id)
}

func hashedEndUser(id string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(id))) }

// endUser looks for both forms, since what counts as a secret changes between versions.
func (c *conditions) endUser(id string) {
	if id != "" {
		c.add("end_user != '' AND end_user IN (?, ?)", label(id), hashedEndUser(id))
	}
}
